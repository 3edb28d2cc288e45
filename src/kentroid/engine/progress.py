"""The progress bar that `verbose` shows on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from kentroid.core.options import Options
from kentroid.core.progress import reporting_to
from kentroid.core.steps import Step

if TYPE_CHECKING:
    from rich.progress import Progress


class _Bar:
    """It pulses, except in a stage that counts rows. Where it cannot be redrawn, as in a log, it prints each stage."""

    def __init__(self, display: "Progress") -> None:
        self._display = display
        self._task = display.add_task("placing the first centres", total=None)
        self._n_steps = 0

    def begin(self, description: str, n_rows: int | None) -> None:
        self._display.remove_task(self._task)
        self._task = self._display.add_task(description, total=n_rows)
        if not (self._display.console.is_terminal or self._display.console.is_jupyter):
            self._display.console.print(f"k-means: {description}", highlight=False)

    def advance(self, n_rows: int) -> None:
        self._display.advance(self._task, n_rows)

    def show_step(self, step: Step) -> None:
        self._n_steps = 0 if step.kind == "start" else self._n_steps + 1
        description = f"step {self._n_steps}: inertia {step.inertia:.7g}, {step.moved:,} moved"
        self._display.update(self._task, description=description)

    def finish(self) -> None:
        self._display.update(self._task, total=1, completed=1)


@contextmanager
def progress_bar(options: Options) -> Iterator[Options]:
    """Draw the progress of the fit that is given the yielded options."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("k-means"), BarColumn(20), TextColumn("{task.description}"), TaskProgressColumn()
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True)) as display:
        bar = _Bar(display)

        def show(step: Step) -> object:
            bar.show_step(step)
            return options.callback(step) if options.callback else None

        # Training reports its own steps. A callback would have every row labelled at each of them.
        reports_steps = options.resolved_effort.training is not None and not options.limited
        with reporting_to(bar):
            yield options if reports_steps else replace(options, callback=show)
        bar.finish()
