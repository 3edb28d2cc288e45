"""What a command shows while it works, and how it lays out text."""

import json
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kentroid.parsing.scan import Progress as Report

_QUIET_SECONDS = 2.0  # work that is done sooner leaves no line in a log


def say(message: str) -> None:
    """Write to standard error. Nobody listening there is no reason to stop."""
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def print_json(fields: dict[str, object]) -> None:
    print(json.dumps(fields, allow_nan=False))


def paragraph(text: str, first: str = "") -> str:
    """Text wrapped to the terminal, hanging under its `first` characters."""
    width = min(max(shutil.get_terminal_size((110, 0)).columns - 1, 50), 110)
    return textwrap.fill(text, width, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False)


def bullets(title: str, items: Sequence[str]) -> list[str]:
    return ["", title, *(paragraph(item, "  - ") for item in items)] if items else []


@contextmanager
def compile_notice() -> Iterator[None]:
    from kentroid.kernels.runtime.jit import on_compile

    with on_compile(lambda: say("Compiling for this CPU. This takes some seconds, and happens only on first use.")):
        yield


@contextmanager
def progress() -> Iterator["Report"]:
    """A bar on a terminal; elsewhere, a line for each stage of long work."""
    with _bar() if sys.stderr.isatty() else _lines() as report:
        yield report


@contextmanager
def _bar() -> Iterator["Report"]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(30), TextColumn("{task.fields[rows]}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:

        def report(stage: str, done: int, total: int | None) -> None:
            if [task.description for task in bar.tasks] != [stage]:  # a stage comes twice where a log is summed up
                for task_id in bar.task_ids:
                    bar.remove_task(task_id)
                bar.add_task(stage, total=total, rows="")
            bar.update(bar.task_ids[0], completed=done, rows=f"{done:,} rows" if done else "")

        yield report


@contextmanager
def _lines() -> Iterator["Report"]:
    start = time.monotonic()
    said = set()

    def report(stage: str, done: int, total: int | None) -> None:
        if stage not in said and time.monotonic() - start > _QUIET_SECONDS and done != total:
            said.add(stage)
            say(f"{stage}...")

    yield report
