"""The options for reading a table."""

from dataclasses import dataclass

from kentroid.decisions import OptionError, Remedy


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a file. An option that is None is worked out from the file."""

    sheet: str | int | None = None
    header: int | None = None  # its line, from 1; 0 for none
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    dates: str | None = None
    keep_totals: bool = False

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"{self.decimal!r} is not a decimal mark.", Remedy("name one", "decimal", ".", ","))
        if self.dates not in (None, "dmy", "mdy"):
            problem = f"{self.dates!r} is not an order of day and month."
            raise OptionError(problem, Remedy("name one", "dates", "dmy", "mdy"))
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            problem = f"The header must be given as a line number, not {self.header!r}."
            raise OptionError(problem, Remedy("name the first line or none", "header", 1, 0))
        if self.separator is not None and not _is_delimiter(self.separator):
            problem = f"The delimiter must be one ASCII character, not {self.separator!r}."
            raise OptionError(problem, Remedy("name one", "separator", ";", "tab"))
        if self.encoding is not None and not _is_encoding(self.encoding):
            problem = f"The encoding {self.encoding!r} is not known."
            raise OptionError(problem, Remedy("name a common one", "encoding", "utf-8", "cp1252", "utf-16"))


def _is_delimiter(text: object) -> bool:
    return isinstance(text, str) and len(text) == 1 and text.isascii() and text not in '"\r\n'


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        return False
    return True
