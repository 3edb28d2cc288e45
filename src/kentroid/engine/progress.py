"""The progress bar that `verbose` shows on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from kentroid.core.options import Options
from kentroid.core.steps import Step


@contextmanager
def progress_bar(options: Options) -> Iterator[Options]:
    """Yield `options` with a callback that also draws each step. The number of steps is unknown, so the bar pulses."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("k-means"), BarColumn(20), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("placing the first centres", total=None)
        count = 0

        def show(step: Step) -> object:
            nonlocal count
            count = 0 if step.kind == "start" else count + 1
            bar.update(task, description=f"step {count}: inertia {step.inertia:.7g}, {step.moved:,} moved")
            return options.callback(step) if options.callback else None

        yield replace(options, callback=show)
        bar.update(task, total=1, completed=1)
