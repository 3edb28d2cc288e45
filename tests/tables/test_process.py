"""The command as a process of its own: what it imports, and how it ends when the machine is against it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import kentroid

MAIN = "from kentroid.cli.main import main; main()"
FIT = ["fit", "birds.csv", "-k", "3", "-o", "out", "--force"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def run(arguments, before="", **streams):
    environment = os.environ | {"PYTHONPATH": str(Path(kentroid.__file__).parents[1])}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    done = subprocess.run(
        [sys.executable, "-c", f"{before}\n{MAIN}", *arguments], env=environment, text=True, **streams
    )
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture
def earlier(command, birds):
    """An earlier result, and a function that tells whether it is still all that its folder holds."""
    birds.write_csv("birds.csv")
    command(*FIT, "-k", 2)
    files = {path: path.read_bytes() for path in Path("out").iterdir()}
    return lambda pattern="*": {path: path.read_bytes() for path in Path("out").glob(pattern)} == files


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy numba sklearn polars matplotlib"),
        ([*FIT, "--no-report"], "sklearn matplotlib jinja2 pandas"),
    ],
)
def test_heavy_libraries_stay_unloaded(earlier, arguments, unwanted):
    done = run(arguments, "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))")
    assert done.returncode == 0
    assert "kentroid.cli.main" in done.stderr.split()
    assert not set(unwanted.split()) & set(done.stderr.split())


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_kill_while_writing_spares_the_earlier_result(earlier, name):
    kill = f"lambda model: (os.kill(os.getpid(), {getattr(signal, name)}), time.sleep(5))"
    setup = "import os, signal, time, kentroid.segments.model_file as m; signal.signal(2, signal.default_int_handler)"
    assert run(FIT, f"{setup}; m.ModelFile.to_json = {kill}").returncode != 0
    assert earlier("[!.]*" if name == "SIGKILL" else "*")


@posix
def test_a_full_disk_spares_the_earlier_result(earlier):
    done = run(FIT, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))")
    assert (done.returncode, "Cannot write out/" in done.stderr) == (2, True)
    assert earlier()


@posix
def test_a_closed_pipe_is_left_quietly(earlier):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(FIT, stdout=writer)
    os.close(writer)
    assert "Broken" not in done.stderr
    assert Path("out/report.html").exists()
    assert not earlier()
