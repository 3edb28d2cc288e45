import errno
import os
import stat
import threading
from pathlib import Path

import pytest

from kentroid.errors import InputError
from kentroid.files import atomic_write_all, write_text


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
        with atomic_write_all(paths) as (first, second):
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


def replace_results(folder):
    with atomic_write_all([folder / "table", folder / "new", folder / "model"], remove=[folder / "report"]) as drafts:
        for draft in drafts:
            draft.write_text("new")


@pytest.fixture
def earlier(tmp_path):
    files = dict.fromkeys(["table", "model", "report"], "old")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return files


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_files_are_replaced_and_removed_together(tmp_path, earlier):
    replace_results(tmp_path)
    assert contents(tmp_path) == dict.fromkeys(["table", "new", "model"], "new")


@pytest.mark.parametrize("failing_move", range(6))
@pytest.mark.parametrize("failure", [PermissionError(errno.EACCES, "In use"), KeyboardInterrupt()], ids=repr)
def test_nothing_changes_if_any_move_fails(tmp_path, earlier, monkeypatch, failing_move, failure):
    moves = iter(range(100))
    replace = Path.replace

    def locked(source, target):
        if next(moves) == failing_move:
            raise failure
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    expected = (
        pytest.raises(InputError, match="close it") if isinstance(failure, OSError) else pytest.raises(type(failure))
    )
    with expected:
        replace_results(tmp_path)
    assert contents(tmp_path) == earlier
