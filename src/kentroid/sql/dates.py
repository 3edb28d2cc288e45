"""Reading a date in SQL. Arithmetic takes the place of date functions, which differ and may raise errors."""

from kentroid.sql.steps import Steps
from kentroid.sql.text import replaced, trimmed

_MONTHS = "'janfebmaraprmayjunjulaugsepoctnovdec'"
_DAY_OF_1970 = 719_469  # the number of 1 January 1970, if 1 March of the year 0 is day 1


def days(steps: Steps, column: str, order: str) -> str:
    """A date's days since 1970, or NULL. A typed date is read from its ISO 8601 text."""
    if steps.dialect.is_text is None:
        return steps.let("days", f"EPOCH(CAST({column} AS TIMESTAMP)) / 86400e0")
    text = steps.let("text", f"LOWER({trimmed(steps, column)})")
    words = _words(steps, text)
    first, second, third, hour, minute, seconds = (_date_part(steps, word) for word in words)

    year_first = f"LENGTH({words[0]}) = 4 AND {first} > 12"
    month_first = f"{words[0]} >= 'a'" if order == "dmy" else f"{words[1]} < 'a'"
    full_year = f"{third} + CASE WHEN {third} < 70 THEN 2000 WHEN {third} < 100 THEN 1900 ELSE 0 END"
    year = steps.let("year", f"CASE WHEN {year_first} THEN {first} ELSE {full_year} END")
    month = steps.let("month", f"CASE WHEN NOT ({year_first}) AND {month_first} THEN {first} ELSE {second} END")
    day = steps.let("day", f"CASE WHEN {year_first} THEN {third} WHEN {month_first} THEN {second} ELSE {first} END")
    date = _days_since_1970(steps, year, month, day)
    afternoon = f"WHEN {text} LIKE '%pm' AND {hour} < 12 THEN 12"
    noon = f"CASE {afternoon} WHEN {text} LIKE '%am' AND {hour} = 12 THEN -12 ELSE 0 END"
    time = f"COALESCE(({hour} + {noon}) * 3600 + {minute} * 60 + COALESCE({seconds}, 0), 0) / 86400"
    return steps.let("days", f"CASE WHEN {month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND 31 THEN {date} + {time} END")


def _date_part(steps: Steps, word: str) -> str:
    """A number, or the number of a month's English name."""
    found = steps.dialect.position.format(_MONTHS, f"SUBSTR({word}, 1, 3)")
    month = f"CASE WHEN LENGTH({word}) > 2 AND {found} % 3 = 1 THEN ({found} + 2) / 3e0 END"
    return steps.let("part", f"COALESCE({steps.dialect.number.format(word)}, {month})")


def _words(steps: Steps, text: str) -> list[str]:
    """The first six words or numbers of a date and its time."""
    spaced = f"CASE WHEN {text} LIKE '____-__-__t%' THEN REPLACE({text}, 't', ' ') ELSE {text} END"
    rest = replaced(spaced, dict.fromkeys(["-", "/", ".", ",", ":", "+", "z", "am", "pm"], " "))
    words = []
    for _ in range(6):
        rest = steps.let("rest", f"LTRIM({rest}) || ' '")
        end = steps.dialect.position.format(rest, "' '")
        words.append(steps.let("word", f"SUBSTR({rest}, 1, {end} - 1)"))
        rest = f"SUBSTR({rest}, {end})"
    return words


def _days_since_1970(steps: Steps, year: str, month: str, day: str) -> str:
    """The Gregorian calendar, in years that start on 1 March, so that the leap day comes last."""
    years = steps.let("years", f"{year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END")
    months = f"({month} + CASE WHEN {month} < 3 THEN 9 ELSE -3 END)"
    leap_days = f"FLOOR({years} / 4) - FLOOR({years} / 100) + FLOOR({years} / 400)"
    return f"365 * {years} + {leap_days} + FLOOR((153 * {months} + 2) / 5) + {day} - {_DAY_OF_1970}"
