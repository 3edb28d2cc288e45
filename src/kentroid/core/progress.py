"""Reports on the long stages of a fit, for whoever shows its progress.

Unlike a step, a report costs nothing to make. The listener belongs to the calling thread, so concurrent fits do not
hear each other.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol


class Listener(Protocol):
    def begin(self, description: str, n_rows: int | None) -> None:
        """A stage begins. If it has `n_rows`, calls of `advance` may count them off."""

    def advance(self, n_rows: int) -> None:
        """That many more rows have been labelled."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def begin(description: str, n_rows: int | None = None) -> None:
    if listener := _listener.get():
        listener.begin(description, n_rows)


def advance(n_rows: int) -> None:
    if listener := _listener.get():
        listener.advance(n_rows)
