"""Numbers and names as they appear in pictures and pages."""

import re

from kentroid.text import shortened


def percent(share: float) -> str:
    """A whole percentage that is never rounded to none or all."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{max(share, 0):.0%}"


def share_text(share: float, decimals: int = 0) -> str:
    """A percentage for a table, which is never rounded to none or all."""
    least = 0.01 / 10**decimals
    if 1e-12 < share < least / 2:
        return f"<{least:.{decimals}%}"
    return f">{1 - least:.{decimals}%}" if 1 - least / 2 <= share < 1 - 1e-12 else f"{share:.{decimals}%}"


def figure(value: float) -> str:
    """A measured number, to four digits or more."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def cell(text: str) -> str:
    """A cell of the user's table, without the long tail of a computed number."""
    if re.fullmatch(r"-?\d{1,12}\.\d{9,20}(e[-+]?\d\d?)?", text):
        return f"{float(text):.2f}" if 1e4 <= abs(float(text)) < 1e12 else f"{float(text):.6g}"
    return shortened(text, 80)
