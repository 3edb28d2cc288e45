"""Named intermediate values. SQL has no variables, so values that build on each other become a chain of SELECTs."""

import re
from collections import defaultdict
from collections.abc import Iterator

from kentroid.sql.dialects import Dialect

_NAME = re.compile(r"\bk_[a-z]+_[0-9]+\b")


class Steps:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._expressions: dict[str, str] = {}
        self._step: dict[str, int] = {}  # the SELECT that computes each value, from 0
        self._last_use: dict[str, int] = defaultdict(int)
        self._earliest = 0

    def let(self, purpose: str, expression: str) -> str:
        """Name an expression, which may use earlier names. It is computed in the first step that has them all."""
        name = f"k_{purpose}_{len(self._expressions) + 1}"
        used = self._expressions.keys() & _NAME.findall(expression)
        step = max([self._earliest, *(self._step[other] + 1 for other in used)])
        for other in used:
            self._last_use[other] = max(self._last_use[other], step)
        self._expressions[name] = expression
        self._step[name] = step
        return name

    def start_step(self) -> int:
        """Compute all later values after all earlier ones. Returns the number of their first step."""
        self._earliest = max(self._step.values()) + 1
        return self._earliest

    def selects(self, results: list[str]) -> Iterator[tuple[list[str], list[str]]]:
        """For each step, the earlier names that it passes on, and the definitions that it adds."""
        for step in range(max(self._step.values()) + 1):
            earlier = [name for name in self._step if self._step[name] < step]
            passed = [name for name in earlier if self._last_use[name] > step or name in results]
            yield passed, [f"{self._expressions[name]} AS {name}" for name in self._step if self._step[name] == step]
