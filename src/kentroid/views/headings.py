"""Short forms of column headings that keep the words by which the headings differ."""

import re
from collections import Counter
from collections.abc import Sequence

from kentroid.text import shortened

_UNIT = re.compile(r"\s+[(\[][^()\[\]]*[)\]]$|[_ ](?:mm|cm|km|g|kg|usd|eur|pct)$")
_PUNCTUATION = ",.;:?!()[]\"'-"


def short_headings(headings: Sequence[str], width: int) -> dict[str, str]:
    """Each heading in about `width` letters. No two come out alike."""
    frequency = Counter(word for heading in headings for word in {_key(word) for word in heading.split()})
    short = {heading: _cut(heading, frequency, width) for heading in headings}
    return _where_distinct(short)


def phrase_headings(headings: Sequence[str], width: int) -> dict[str, str]:
    """Each heading as words within a phrase: "Annual Income (k$)" becomes "annual income".

    A closing unit or bracket stays where it tells two headings apart, as in "Sales (2023)" and "Sales (2024)".
    """
    bare = _where_distinct({heading: _UNIT.sub("", heading) or heading for heading in headings})
    spaced = _where_distinct({heading: _lower_case(text.replace("_", " ")) or text for heading, text in bare.items()})
    short = short_headings(list(spaced.values()), width)
    return {heading: short[text] for heading, text in spaced.items()}


def _where_distinct(short: dict[str, str]) -> dict[str, str]:
    """Headings whose short forms are alike keep their whole text."""
    uses = Counter(text.casefold() for text in short.values())
    return {heading: text if uses[text.casefold()] == 1 else heading for heading, text in short.items()}


def _lower_case(text: str) -> str:
    """Capitalised words lose their capital. Abbreviations such as GDP and pH keep theirs."""
    return " ".join(word.lower() if word[1:].islower() and len(word) > 2 else word for word in text.split())


def _key(word: str) -> str:
    return word.strip(_PUNCTUATION).casefold()


def _cut(heading: str, frequency: Counter[str], width: int) -> str:
    """Trim the words that most headings share from both ends, then those that fewer share, until the rest fits."""
    if len(heading) <= width:
        return heading
    words = heading.split()
    counts = [frequency[_key(word)] for word in words]
    kept = words
    for shared_by in sorted(set(counts), reverse=True)[:-1]:
        rarer = [place for place, count in enumerate(counts) if count < shared_by]
        span = words[rarer[0] : rarer[-1] + 1]
        if len(" ".join(span)) <= width:
            return " ".join(span).strip(",.;:?- ")
        kept = [words[place] for place in rarer]
        if len(" ".join(kept)) <= width:
            break
    return _whole_words(kept, width)


def _whole_words(words: list[str], width: int) -> str:
    """The first word, and as many of the last as fit, since a question tends to end on its subject."""
    text = " ".join(words).rstrip("?")
    if len(text) <= width:
        return text
    for start in range(2, len(words)):
        text = f"{words[0]} … {' '.join(words[start:])}".rstrip("?")
        if len(text) <= width:
            return text
    return shortened(" ".join(words), width)
