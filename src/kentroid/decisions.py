"""The record of each decision about a table, from which the terminal, the report, JSON and Python all print."""

import shlex
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kentroid.errors import FitWarning, InputError

Interface = Literal["python", "command"]


class Remedy:
    """The option that undoes a decision or settles a doubt, spelt for either interface.

    `Remedy("keep it as a number", "missing", [])` reads "To keep it as a number, use missing=[]." in Python, and
    "... use --missing none." on the command line. Several values are alternatives. With none, the option is only named.
    """

    def __init__(self, purpose: str, option: str, *values: object) -> None:
        self.purpose = purpose
        self.option = option
        self.values = values

    def text(self, interface: Interface = "python") -> str:
        spell = _as_keyword if interface == "python" else _as_flag
        alternatives = [spell(self.option, value) for value in self.values or [...]]
        return f"To {self.purpose}, use {' or '.join(alternatives)}."

    def __repr__(self) -> str:
        return f"<Remedy: {self.text()}>"


def _as_keyword(option: str, value: object) -> str:
    return f"the argument {option}" if value is ... else f"{option}={value!r}"


def _as_flag(option: str, value: object) -> str:
    flag = "-k" if option == "k" else "--" + option.replace("_", "-")
    if value is ... or value is True:
        return flag
    if isinstance(value, list):
        value = ",".join(map(str, value)) or "none"
    if isinstance(value, dict):
        value = ",".join(f"{name}={item}" for name, item in value.items())
    word = shlex.quote(str(value))
    if word in (".", ","):
        word = f"'{word}'"  # so that it cannot be read as the sentence's punctuation
    return f"{flag}={word}" if word.startswith("-") else f"{flag} {word}"


@dataclass(frozen=True)
class Decision:
    """One thing that was decided about the data, recorded by the step that acted on it."""

    code: str  # the kind of decision, for programs: "totals", "missing_code"
    message: str  # what was done, in whole sentences; it may name files and columns, but quotes no cell
    remedy: Remedy | None = None
    columns: tuple[str, ...] = ()
    count: int = 0  # of the rows, cells or columns that the message counts
    rows: tuple[int, ...] = ()  # the first few of them, numbered as the sheet shows them
    example: str = ""  # a cell, quoted; private, so the report leaves it out
    sets_aside: bool = False  # whether rows or values go unused; Python warns of those

    def text(self, interface: Interface = "python", private: bool = False) -> str:
        """The decision as a note. A `private` note is fit to be sent on, since it quotes no cell."""
        sentences = [self.message]
        if self.example and not private:
            sentences.append(f"For example, {self.example}.")
        if self.remedy:
            sentences.append(self.remedy.text(interface))
        return " ".join(sentences)

    def to_json(self) -> dict[str, object]:
        """The record as `--json` prints it."""
        return {
            "code": self.code,
            "message": self.message,
            "columns": self.columns,
            "count": self.count,
            "rows": self.rows,
            "example": self.example,
            "sets_aside": self.sets_aside,
            "remedy": self.remedy.text("command") if self.remedy else None,
        }


def notes(decisions: Sequence[Decision], interface: Interface = "python", private: bool = False) -> list[str]:
    return [decision.text(interface, private) for decision in decisions]


def decisions_json(decisions: Sequence[Decision]) -> dict[str, object]:
    return {"notes": notes(decisions, "command"), "decisions": [decision.to_json() for decision in decisions]}


class DataWarning(FitWarning):
    """A decision that Python warns of. The command prints every decision anyway, and so ignores these."""


def warn_of_set_aside(decisions: Sequence[Decision], also: Sequence[Decision] = ()) -> None:
    """Warn the caller of a public function of the rows and values that were set aside."""
    for decision in [*(decision for decision in decisions if decision.sets_aside), *also]:
        warnings.warn(decision.text(), DataWarning, stacklevel=3)


class OptionError(InputError):
    """An `InputError` whose remedy is an option. It reads as Python spells the option, and the command respells it."""

    def __init__(self, problem: str, remedy: Remedy) -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def text(self, interface: Interface) -> str:
        return f"{self.problem} {self.remedy.text(interface)}"

    def __str__(self) -> str:
        return self.text("python")
