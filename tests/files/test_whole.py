import errno
import os
import stat
import threading

import pytest

from kentroid.errors import InputError
from kentroid.files import whole, write_text


def test_writes_into_a_new_folder_and_leaves_no_draft(tmp_path):
    write_text(tmp_path / "a" / "b.txt", "größe")
    assert [(p.name, p.read_text("utf-8")) for p in (tmp_path / "a").iterdir()] == [("b.txt", "größe")]


@pytest.mark.parametrize(
    ("failure", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)]
)
def test_a_failure_keeps_every_earlier_file(tmp_path, failure, seen):
    paths = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for path in paths:
        path.write_text("old")

    def write():
        with whole(paths[0]) as first, whole(paths[1]) as second:
            first.write_text("new")
            second.write_text("ne")
            raise failure

    with pytest.raises(seen):
        write()
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["old", "old"]


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        write_text(tmp_path, "x")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
def test_private_files_stay_private_and_links_stay_links(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    write_text(tmp_path / "link", "x")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "x"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=write_text, args=(pipe, "x"))
    writer.start()
    assert pipe.read_text() == "x"
    writer.join()
    assert pipe.is_fifo()
