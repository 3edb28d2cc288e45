"""The templates behind every page. They escape all text, so the user's stays text."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from kentroid.text import counted, joined, shortened
from kentroid.views import palette, wording

_OPTION = re.compile(
    r"(?<![^\s(])((?:--[a-z][a-z-]{1,20}|-k)\b(?: (?:(?:auto|none|zscore|minmax|\d+|[A-Z]{4,9})\b|'[,.]'))?)"
)


def render(template: str, **content: object) -> str:
    return _environment().get_template(template).render(content)


@cache
def _environment() -> Environment:
    environment = Environment(loader=PackageLoader("kentroid.views"), autoescape=True, undefined=StrictUndefined)
    environment.globals["palette"] = palette
    environment.filters.update(
        cell=wording.cell,
        counted=counted,
        joined=joined,
        percent=wording.percent,
        share=wording.share_text,
        shorten=shortened,
        thousands="{:,}".format,
        figure=wording.figure,
        around_options=_OPTION.split,
        along=lambda fraction: f"{100 * fraction:.1f}%",
        down=lambda fraction: f"{100 - 100 * fraction:.1f}%",
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
