"""The unit of data that a source stores or sends to a worker."""

from collections.abc import Callable
from typing import Any

from kentroid.blocks.assigner import Assigner
from kentroid.blocks.base import Block
from kentroid.core.space import ColumnStats, Space
from kentroid.sources.rules import AssignmentRule


class Shard:
    """A block of rows, and the assigner that currently labels them."""

    assigner: Assigner

    def __init__(self, block: Block) -> None:
        self.block = block

    def column_stats(self) -> ColumnStats:
        return self.block.column_stats()

    def start(self, rule: AssignmentRule, space: Space) -> None:
        self.assigner = rule.new_assigner(self.block, space)

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the assigner. It goes by name, so that a subclass's override is the one that runs."""
        return getattr(self.assigner, method)(*arguments)


ShardWork = Callable[[Shard], Any]  # always an `operator.methodcaller`, which can be pickled
