"""The values of a column of text: which are common enough to be categories, and whether they have an order."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from kentroid.parsing.batch import ParsedBatch

MAX_CATEGORIES = 100
_LEAST_ROWS = 3  # a value that fewer rows share may be somebody's own words

# Scales of answers, from low to high. Synonyms share a step.
_SCALES = (
    "never|none rarely|seldom occasionally sometimes|some often|frequently usually always",
    "never yearly|annually quarterly monthly weekly daily",
    "none low|mild|small|light|short medium|moderate|mid|middle|normal high|severe|large|heavy|long",
    "terrible poor|bad fair|average|ok|neutral good excellent",
    "xs s m l xl xxl",
    "no maybe yes",
)
_DEGREES = {
    "slightly": 0.4,
    "somewhat": 0.5,
    "moderately": 0.6,
    "fairly": 0.6,
    "tend to": 0.5,
    "": 1.0,
    "quite": 1.2,
    "very": 1.4,
    "strongly": 1.4,
    "extremely": 1.8,
    "completely": 1.8,
}
_DEGREE = re.compile(rf"\b(?:{'|'.join(filter(None, _DEGREES))})\b")
_NEGATION = re.compile(r"not (?:at all |very |so )?|dis|un")
_NEUTRAL = re.compile(r"neutral|undecided|neither.*")
_NO_ANSWER = re.compile(r"\b(?:know|sure|unsure|unknown|applicable|prefer|refused?|declined?|opinion|answer|other)\b")
_FIGURE = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?)(k\b)?")
_BAND = re.compile(r"\d\D{0,3}(-|\u2013|to )\D{0,3}\d")
_NUMBERED = re.compile(r"\d+ ?[-\u2013.:=)] ?[^\d\s]")


@dataclass(frozen=True)
class Categories:
    """The different values in the sample of a column, commonest first. Letter case does not count."""

    values: list[str]
    counts: list[int]
    declared_order: list[str] | None  # of an ordered categorical

    @classmethod
    def of(cls, sample: ParsedBatch, name: str) -> "Categories":
        answers, dictionary = sample.answers(name)
        spellings: dict[str, str] = {}
        counts: dict[str, int] = {}
        for answer, count in zip(answers, np.bincount(dictionary.codes, minlength=len(answers)).tolist(), strict=False):
            if answer is not None and count:
                key = answer.lower()
                spellings.setdefault(key, answer)
                counts[key] = counts.get(key, 0) + count
        keys = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
        is_ordered = isinstance(sample.cells[name].dtype, pl.Enum)
        declared = [answer for answer in answers if answer is not None] if is_ordered else None
        return cls([spellings[key] for key in keys], [counts[key] for key in keys], declared)

    @property
    def filled(self) -> int:
        return sum(self.counts)

    def common(self, most: int = MAX_CATEGORIES) -> list[str]:
        """The values that several rows share."""
        least = _LEAST_ROWS if self.filled >= 30 else 2
        return [value for value, count in zip(self.values[:most], self.counts, strict=False) if count >= least]

    def coverage(self, most: int) -> float:
        """The share of the filled cells that hold one of the `most` commonest values."""
        return sum(self.counts[: len(self.common(most))]) / (self.filled or 1)

    def order(self) -> list[str] | None:
        """The values from low to high, if they all lie on one scale. Refusals such as "Don't know" are left out."""
        if self.declared_order is not None:
            return self.declared_order
        if not 3 <= len(self.values) <= 12:
            return None
        folded = {value: " ".join(value.casefold().replace("_", " ").split()) for value in self.values}
        values = [value for value, answer in folded.items() if not _NO_ANSWER.search(answer)]
        if len(values) < 3:
            return None
        answers = [folded[value] for value in values]
        scorings = [_by_scale(answers, scale) for scale in _SCALES]
        scorings += _by_number(answers), _by_band(answers), _by_degree(answers)
        for scores in scorings:
            if len(scores) == len(answers) and len(set(scores.values())) >= max(3, len(answers) - 2):
                return [values[i] for i in sorted(scores, key=scores.__getitem__)]
        return None


def _figures(answer: str) -> list[float]:
    return [float(text.replace(",", "")) * (1000 if thousands else 1) for text, thousands in _FIGURE.findall(answer)]


def _by_number(answers: list[str]) -> dict[int, float]:
    """Answers that start with their step, such as "1 - Poor"."""
    return {i: _figures(answer)[0] for i, answer in enumerate(answers) if _NUMBERED.match(answer)}


def _by_band(answers: list[str]) -> dict[int, float]:
    """Bands such as "under 18", "18-24" and "65+". One figure and a name, as in "Store 5", is no band."""
    figures = {i: found for i, found in enumerate(map(_figures, answers)) if 1 <= len(found) <= 2}
    if not any(map(_BAND.search, answers)):
        return {}
    scores = {i: sum(found) / len(found) for i, found in figures.items()}
    rising = [figure for i in sorted(scores, key=scores.__getitem__) for figure in figures[i]]
    return scores if rising == sorted(rising) else {}  # bands that overlap are in different units


def _by_degree(answers: list[str]) -> dict[int, float]:
    """Likert answers: one word, such as "agree" or "likely", with a degree and perhaps a negation.

    A second word, such as "oppose" beside "support", is the opposite of the first if both come in the same degrees.
    """
    parts = [_split_degree(answer) for answer in answers]
    stems = [_NEGATION.sub("", word, count=1) if _NEGATION.match(word) else word for _, word in parts]
    stem = max(sorted(stems, reverse=True), key=stems.count)
    degrees: dict[str, set[float]] = {}
    for degree, word in parts:
        degrees.setdefault(word, set()).add(degree)
    graded = [word for word in degrees if len(degrees[word]) > 1]
    opposites = graded if len(graded) == 2 and degrees[graded[0]] == degrees[graded[1]] else []
    scores = {}
    for i, (degree, word) in enumerate(parts):
        if _NEUTRAL.fullmatch(word):
            scores[i] = 0.0
        elif word == "not at all":
            scores[i] = -2.0
        elif word == stem:
            scores[i] = degree
        elif stems[i] == stem or word in opposites:
            scores[i] = -2.0 if "at all" in word else -degree
    return scores


def _by_scale(answers: list[str], scale: str) -> dict[int, float]:
    """Steps of a known scale. "Very" moves a step away from the middle."""
    steps = {word: step for step, words in enumerate(scale.split()) for word in words.split("|")}
    middle = max(steps.values()) / 2
    scores = {}
    for i, (degree, word) in enumerate(map(_split_degree, answers)):
        if word in steps:
            scores[i] = steps[word] + (degree - 1) * (1 if steps[word] > middle else -1)
    return scores


def _split_degree(answer: str) -> tuple[float, str]:
    """The strength of an answer, and the rest of it. The adverb may come first or last."""
    match = _DEGREE.match(answer) or _DEGREE.fullmatch(answer.rpartition(" ")[2])
    if not match or answer.startswith("not "):
        return 1.0, answer
    return _DEGREES[match[0]], answer.replace(match[0], "", 1).strip()
