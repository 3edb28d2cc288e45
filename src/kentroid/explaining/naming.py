"""Automatic names: the few phrases that best tell each segment from the others, and from its neighbour above all.

The choice is a greedy set cover. A phrase such as "high income" covers the rival segments of which it is not true, to
the degree that their values do not overlap. Each further phrase is the one that covers most of what is left.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Indices
from kentroid.explaining.profiles import Profile
from kentroid.text import short_headings, shortened, where_distinct

_MOST_PHRASES = 3
_MOST_PROFILES = 200  # that a name may draw on
_MOST_RIVALS = 40  # the largest segments, beside the neighbour
_NEIGHBOUR_WEIGHT = 0.4  # the other rivals share the rest, by size
_MOST_COVERED = 0.75  # by one phrase, so that a second strong phrase is still worth adding
_LEAST_GAIN = 0.11
_VARIANCE_FLOOR = 0.05  # added to the variance within segments, which can be 0
_SAME_WORDS = 0.1  # what is left of a phrase's cover where the rival would get the same words
_LEAST_TWIN_GAP = 1.0  # standard deviations within segments
_HEADING_WIDTH = 40
_CATEGORY_WIDTH = 30
_LONGEST_PHRASE = 100

_SHARE_BANDS = (0.2, 0.5, 0.8)  # the borders between no, mostly no, mostly yes and yes
_UNIT = re.compile(r"\s+[(\[][^()\[\]]*[)\]]$|[_ ](?:mm|cm|km|g|kg|usd|eur|pct)$")
_AS_WORDS = {
    "1": "yes",
    "true": "yes",
    "yes": "yes",
    "y": "yes",
    "x": "yes",
    "0": "no",
    "false": "no",
    "no": "no",
    "n": "no",
}


class Namer:
    """`neighbours` holds each segment's nearest other one."""

    def __init__(self, profiles: Sequence[Profile], sizes: NDArray[np.int64], neighbours: Indices) -> None:
        self._headings = phrase_headings(list(dict.fromkeys(p.column for p in profiles)), _HEADING_WIDTH)
        self._profiles = sorted(profiles, key=lambda profile: -profile.explained)[:_MOST_PROFILES]
        self._categories = _short_categories(profiles)
        self._has_one_place = sum(profile.compass is not None for profile in profiles) == 2
        self._sizes = sizes
        self._neighbours = neighbours
        self._largest = np.argsort(-sizes, kind="stable")[:_MOST_RIVALS]
        shape = len(self._profiles), len(sizes)
        # Means in units of the standard deviation within segments, (k, profiles).
        within = np.sqrt([1 - profile.explained + _VARIANCE_FLOOR for profile in self._profiles])
        self._positions = np.reshape([profile.contrasts for profile in self._profiles], shape).T / within
        self._wordings = np.reshape([_wording_codes(profile) for profile in self._profiles], shape).T
        self._levels = np.reshape([profile.levels for profile in self._profiles], shape).T
        self._worth = np.reshape([_worth(profile) for profile in self._profiles], shape).T
        self._columns = np.unique([profile.column for profile in self._profiles], return_inverse=True)[1]
        self._chosen = [self._choose(cluster) for cluster in range(len(sizes))]
        self._tell_twins_apart()

    def chosen(self, cluster: int) -> list[Profile]:
        """The profiles that the segment's name speaks of."""
        return [self._profiles[index] for index in self._chosen[cluster]]

    def widest_gap(self, cluster: int, other: int) -> Profile | None:
        """The profile in which two segments differ most. Of a column's categories, it is one that the first has."""
        have_values = np.array([np.isfinite(profile.means[[cluster, other]]).all() for profile in self._profiles])
        gaps = (self._positions[cluster] - self._positions[other]) * have_values
        if not gaps.any():
            return None
        in_column = np.flatnonzero(self._columns == self._columns[abs(gaps).argmax()])
        return self._profiles[int(in_column[gaps[in_column].argmax()])]

    def phrases(self, cluster: int) -> list[str]:
        """A latitude and a longitude make one direction, such as "north-west"."""
        profiles = self.chosen(cluster)
        places = [p for p in profiles if p.compass and self._has_one_place]
        phrases = [_direction(places, cluster)] if places else []
        for profile in profiles:
            if not (places and profile.compass):
                phrase = _phrase(profile, cluster, self._headings[profile.column], self._categories[profile.column])
                phrases.append(shortened(phrase, _LONGEST_PHRASE))
        return phrases

    def names(self) -> list[str]:
        """No two are alike: segments that the same words describe gain a figure."""
        k = len(self._sizes)
        if k == 1:
            return ["All rows"]
        phrases = [self.phrases(cluster) for cluster in range(k)]
        names = [", ".join(words) or "near the average" for words in phrases]
        for group in _duplicates([frozenset(words) for words in phrases]):
            if self._profiles and np.ptp(self._positions[group], axis=0).any():
                profile = self._profiles[int(np.ptp(self._positions[group], axis=0).argmax())]
                for cluster in group:
                    names[cluster] += self._figure(profile, cluster)
        for cluster in np.flatnonzero(self._sizes == 0).tolist():
            names[cluster] = "empty"
        for group in _duplicates(names):
            for cluster in group:
                names[cluster] += f" #{cluster}"
        return list(map(_capitalised, names))

    def _figure(self, profile: Profile, cluster: int) -> str:
        is_named = [p.column for p in self.chosen(cluster)] == [profile.column] and not profile.compass
        subject = "about" if is_named and not profile.category else profile.label(self._headings[profile.column])
        return f" ({subject} {profile.text(cluster)})" if profile.text(cluster) else ""

    def _choose(self, cluster: int) -> list[int]:
        if not self._profiles or len(self._sizes) == 1:
            return []
        others = self._largest[self._largest != cluster]
        rivals = np.append(self._neighbours[cluster], others)
        by_size = self._sizes[others] / max(self._sizes[others].sum(), 1)
        uncovered = np.append(_NEIGHBOUR_WEIGHT, (1 - _NEIGHBOUR_WEIGHT) * by_size)
        covers = self._covers(cluster, rivals)
        worth = self._worth[cluster].copy()
        chosen: list[int] = []
        while len(chosen) < _MOST_PHRASES:
            gains = uncovered @ covers * worth
            best = int(gains.argmax())
            if gains[best] <= (_LEAST_GAIN if chosen else 0):
                break
            chosen.append(best)
            uncovered *= 1 - _MOST_COVERED * covers[:, best]
            worth[self._columns == self._columns[best]] = 0
        return chosen

    def _tell_twins_apart(self) -> None:
        """Segments that came to the same phrases gain one more, in the column where they differ most."""
        for group in _duplicates([frozenset(self.phrases(cluster)) for cluster in range(len(self._sizes))]):
            named = [index for cluster in group for index in self._chosen[cluster]]
            usable = (np.ptp(self._wordings[group], axis=0) > 0) & ~np.isin(self._columns, self._columns[named])
            gaps = np.ptp(self._positions[group], axis=0) * usable
            if gaps.max(initial=0) >= _LEAST_TWIN_GAP:
                best = int(gaps.argmax())
                for cluster in group:
                    if self._worth[cluster, best]:
                        self._chosen[cluster].append(best)

    def _covers(self, cluster: int, rivals: Indices) -> Floats:
        """(rivals, profiles), from 0 to 1: how well the segment's phrase for each profile rules out each rival."""
        gaps = self._positions[cluster] - self._positions[rivals]
        direction = np.sign(self._levels[cluster])
        gaps = np.where(direction == 0, abs(gaps), np.maximum(gaps * direction, 0))
        reads_differently = self._wordings[rivals] != self._wordings[cluster]
        return np.asarray(np.tanh(gaps / 2) * np.where(reads_differently, 1, _SAME_WORDS))


def phrase_headings(headings: Sequence[str], width: int) -> dict[str, str]:
    """Each heading as words within a phrase: "Annual Income (k$)" becomes "annual income".

    A closing unit or bracket stays where it tells two headings apart, as in "Sales (2023)" and "Sales (2024)".
    """
    bare = where_distinct({heading: _UNIT.sub("", heading) or heading for heading in headings})
    spaced = where_distinct({heading: _lower_case(text.replace("_", " ")) or text for heading, text in bare.items()})
    short = short_headings(list(spaced.values()), width)
    return {heading: short[text] for heading, text in spaced.items()}


def _capitalised(name: str) -> str:
    """With a capital, unless the first word has its own way of using them, as pH does."""
    first_word = name.split()[0]
    return name[0].upper() + name[1:] if first_word.islower() else name


def _lower_case(text: str) -> str:
    """Capitalised words lose their capital. Abbreviations such as GDP and pH keep theirs."""
    return " ".join(word.lower() if word[1:].islower() and len(word) > 2 else word for word in text.split())


def _short_categories(profiles: Sequence[Profile]) -> dict[str, dict[str, str]]:
    """For each column, the short form of each of its values, with no closing bracket that it can do without."""
    by_column: dict[str, list[str]] = defaultdict(list)
    for profile in profiles:
        by_column[profile.column] += filter(None, (profile.category, *profile.steps))
        if profile.opposite:
            by_column[profile.column].append(profile.opposite.category)
    short = {}
    for column, values in by_column.items():
        bare = where_distinct({value: _UNIT.sub("", value) or value for value in values})
        cut = short_headings(list(bare.values()), _CATEGORY_WIDTH)
        short[column] = {value: cut[text] for value, text in bare.items()}
    return short


def _wording_codes(profile: Profile) -> NDArray[np.intp]:
    """A number for each segment, equal where `_phrase` gives the same words."""
    means = np.nan_to_num(profile.means)
    if profile.category:
        band = np.digitize(means, _SHARE_BANDS)
        return np.ravel_multi_index((band, np.sign(profile.levels) + 1), (len(_SHARE_BANDS) + 1, 3))
    return np.rint(means).astype(np.intp) if profile.steps else profile.levels.astype(np.intp)


def _worth(profile: Profile) -> Floats:
    """How much each segment's phrase says. "Mid income" and "region: not North" say less than their opposites."""
    if not profile.category:
        worth = np.where(profile.levels == 0, 0.6, 1.0)
    elif profile.opposite:
        worth = np.where(profile.levels == 0, 0.0, 1.0)
    else:
        absent = (profile.levels < 0) & (profile.means < _SHARE_BANDS[0])
        worth = np.where(profile.levels > 0, 1.0, 0.5 * absent)
    return np.asarray(worth * profile.coverage * np.isfinite(profile.means))


def level_word(profile: Profile, cluster: int) -> str:
    level = int(profile.levels[cluster])
    low, high = ("early", "late") if profile.unit == "date" else ("low", "high")
    return {-2: f"very {low}", -1: low, 0: "mid", 1: high, 2: f"very {high}"}[level]


def step_word(profile: Profile, cluster: int) -> str:
    """The answer nearest to the segment's mean."""
    return profile.steps[int(np.clip(np.rint(profile.means[cluster]), 1, len(profile.steps))) - 1]


def _phrase(profile: Profile, cluster: int, heading: str, short: dict[str, str]) -> str:
    if profile.steps:
        return f"{heading}: {short[step_word(profile, cluster)]}"
    if not profile.category:
        is_question = "…" in heading or heading.endswith("?")
        return (
            f"{heading}: {level_word(profile, cluster)}" if is_question else f"{level_word(profile, cluster)} {heading}"
        )
    typical = profile.typical_of(cluster)
    share = typical.means[cluster]
    value = typical.category
    if profile.levels[cluster] < 0 and not profile.opposite:
        return f"{heading}: {'not' if share < 0.01 else 'rarely'} {short[value]}"
    word = _AS_WORDS.get(value.casefold(), short[value]) if profile.opposite else short[value]
    how_often = "" if share >= _SHARE_BANDS[2] else "mostly " if share >= _SHARE_BANDS[1] else "more often "
    return f"{heading}: {how_often}{word}"


def _direction(places: list[Profile], cluster: int) -> str:
    places = sorted(places, key=lambda profile: profile.compass != ("south", "north"))
    levels = [int(profile.levels[cluster]) for profile in places]
    words = [p.compass[level > 0] for p, level in zip(places, levels, strict=True) if level and p.compass]
    direction = "-".join(words) or "central"
    return f"far {direction}" if max(map(abs, levels)) == 2 else direction


def _duplicates(keys: Sequence[Hashable]) -> list[list[int]]:
    """The groups of positions that have equal keys."""
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    return [group for group in groups.values() if len(group) > 1]


def nearest_neighbours(centers: Floats) -> Indices:
    """For each centre, the nearest other."""
    centers = centers - centers.mean(axis=0)
    squares = np.vecdot(centers, centers)
    found = []
    for rows in np.array_split(np.arange(len(centers)), 1 + len(centers) ** 2 // 4_000_000):
        apart = squares - 2 * centers[rows] @ centers.T
        apart[np.arange(len(rows)), rows] = np.inf
        found.append(apart.argmin(axis=1))
    return np.concatenate(found)
