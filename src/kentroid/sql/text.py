"""A cell as text, whatever type the database gives it."""

from kentroid.sql.dialects import quote_text
from kentroid.sql.steps import Steps


def replaced(text: str, replacements: dict[str, str]) -> str:
    for old, new in replacements.items():
        text = f"REPLACE({text}, {quote_text(old)}, {quote_text(new)})"
    return text


def trimmed(steps: Steps, column: str) -> str:
    """A cell as text, with tabs, line breaks and no-break spaces as spaces, and none at its ends."""
    text = f"CAST({column} AS TEXT)"
    if steps.dialect.is_text is not None:
        for code in (9, 10, 13):
            text = f"REPLACE({text}, {steps.dialect.character}({code}), ' ')"
        text = replaced(text, {"\u00a0": " "})
    return f"TRIM({text})"
