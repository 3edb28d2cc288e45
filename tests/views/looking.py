"""Data to draw, and ways to read back what a picture or a page shows."""

import numpy as np
import polars as pl
from matplotlib.text import Text

HOSTILE = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "$\\frac{ {{ 7*7 }} \"'&amp;",
    "食料の支出",
    "Средний доход",
]


def blobs(k, names, rows=240):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, (k, len(names)))[np.arange(rows) % k] + rng.normal(size=(rows, len(names)))
    return pl.DataFrame(X, schema=names, orient="row")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def dots(ax):
    return np.asarray(ax.collections[0].get_offsets())


def stars(ax):
    return np.asarray(ax.collections[-1].get_offsets())


def words(ax):
    return " ".join(" ".join(text.get_text() for text in ax.figure.findobj(Text)).split())
