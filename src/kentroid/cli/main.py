"""The entry point: the list of commands, and how each kind of failure ends."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NoReturn

import typer

from kentroid import __version__
from kentroid.cli.animate import animate
from kentroid.cli.explain import explain
from kentroid.cli.export import export
from kentroid.cli.fit import demo, fit
from kentroid.cli.inspect import inspect
from kentroid.cli.predict import predict
from kentroid.cli.rename import rename
from kentroid.cli.terminal import say
from kentroid.cli.tuning import tune_process
from kentroid.decisions import DataWarning, OptionError
from kentroid.errors import InputError

_COMMANDS = demo, fit, rename, explain, predict, export, inspect, animate


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kentroid {__version__}")
        raise typer.Exit


def _kentroid(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the segments in a table, with k-means. Start with: kentroid demo"""


def _app_of(commands: Iterable[Callable[..., None]]) -> typer.Typer:
    app = typer.Typer(
        callback=_kentroid,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in commands:
        app.command()(command)
    return app


app = _app_of(_COMMANDS)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    for name in ("SIGTERM", "SIGHUP"):  # leave as after Ctrl-C, so that drafts and scratch files are removed
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    tune_process()
    warnings.showwarning = _show_warning
    warnings.simplefilter("ignore", DataWarning)
    try:
        try:
            named = [command for command in _COMMANDS if [command.__name__] == sys.argv[1:2]]
            (_app_of(named) if named else app)(prog_name="kentroid")  # Typer builds every command that it is given
        finally:
            gc.freeze()  # or Python would spend a tenth of a short run on freeing its modules one by one
            sys.stdout.flush()
    except OptionError as error:
        _fail(error.text("command"), 2)
    except InputError as error:
        _fail(str(error), 2)
    except MemoryError:
        _fail("There is not enough memory. With --memory SIZE, the rows stay on disk.", 1)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it exits
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        _fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}")


def _fail(message: str, status: int) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(status)
