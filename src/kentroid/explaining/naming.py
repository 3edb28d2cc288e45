"""Putting segments into words: a name, what sets each apart, and how it differs from its neighbour."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kentroid.explaining.profiles import ColumnSummary
from kentroid.text import shortened

_NOTABLE = 0.4  # deviations from everyone's mean
_MOST_WORDS = 4


class Namer:
    """Words for the segments, from the columns' profiles."""

    def __init__(self, profiles: Sequence[ColumnSummary], k: int) -> None:
        self._profiles, self._k = profiles, k
        contrasts = [[typical.contrast for typical in profile.finding.segments] for profile in profiles]
        self._contrasts = np.array(contrasts).reshape(len(profiles), k).T
        self._used = np.array([profile.finding.used for profile in profiles], bool)
        self._is_text = np.array([profile.finding.kind == "text" for profile in profiles], bool)
        self._coverage = np.array([profile.coverage for profile in profiles])
        self._contrasts[:, self._is_text] *= 2.5  # 20 points more of a share weigh like half a deviation

    def names(self) -> list[str]:
        """No two alike: segments that would share a name get the columns in which they differ most."""
        if self._k == 1:
            return ["All rows"]
        if not self._used.any():
            return [self._described(cluster) for cluster in range(self._k)]
        chosen = [self._strongest(cluster, self._used)[:2] for cluster in range(self._k)]
        for _ in range(_MOST_WORDS):
            for group in _twins([frozenset(self._phrase(c, i) for i in chosen[c]) for c in range(self._k)]):
                gaps = np.ptp(self._contrasts[group], axis=0) * self._used
                gaps[chosen[group[0]]] = 0
                if gaps.max() > _NOTABLE and len(chosen[group[0]]) < _MOST_WORDS:
                    for cluster in group:
                        chosen[cluster].append(int(gaps.argmax()))
        phrases = [[self._phrase(cluster, i) for i in columns] for cluster, columns in enumerate(chosen)]
        names = [", ".join(words) or "near the average" for words in phrases]
        for group in _twins([frozenset(words) for words in phrases]):
            for cluster in group:
                names[cluster] += f" ({self._figures(cluster, chosen[cluster], group)})"
        for group in _twins(names):
            for cluster in group:
                names[cluster] += f" #{cluster}"
        return [name[0].upper() + name[1:] for name in names]

    def traits(self, cluster: int) -> tuple[str, ...]:
        if self._k == 1:
            return ()
        columns = self._strongest(cluster, self._used)[:4] + self._strongest(cluster, ~self._used, 0.6)[:2]
        traits = tuple(self._trait(cluster, i) for i in columns)
        return traits or ("Close to the average in every column",) * bool(self._used.any())

    def difference(self, cluster: int, other: int) -> str:
        gaps = (self._contrasts[cluster] - self._contrasts[other]) * self._used
        if not gaps.any():
            return ""
        i = int(abs(gaps).argmax())
        profile = self._profiles[i]
        if profile.commonest:
            return f"{_plain(profile.finding.name)} {profile.commonest[cluster][0]}"
        words = ("earlier", "later") if profile.finding.kind == "date" else ("lower", "higher")
        return f"{words[int(gaps[i] > 0)]} {_plain(profile.finding.name)}"

    def _strongest(self, cluster: int, among: np.ndarray, least: float = _NOTABLE) -> list[int]:
        contrasts = self._contrasts[cluster]
        strengths = np.where(self._is_text, contrasts, abs(contrasts)) * among
        order = np.argsort(-strengths * self._coverage, kind="stable")  # a column of gaps says little of a segment
        return [int(i) for i in order[strengths[order] >= least][:_MOST_WORDS]]

    def _described(self, cluster: int) -> str:
        """A name for a group of vectors, from the columns beside them."""
        words = [self._phrase(cluster, i) for i in self._strongest(cluster, ~self._used)[:2]]
        return f"Group {cluster}" + f": {', '.join(words)}" * bool(words)

    def _level(self, cluster: int, i: int) -> str:
        contrast = self._contrasts[cluster, i]
        if abs(contrast) < _NOTABLE:
            return "mid"
        words = ("early", "late") if self._profiles[i].finding.kind == "date" else ("low", "high")
        return "very " * int(abs(contrast) >= 2) + words[int(contrast > 0)]

    def _phrase(self, cluster: int, i: int) -> str:
        profile = self._profiles[i]
        name = _plain(profile.finding.name)
        if profile.commonest:
            return f"{name} {shortened(profile.commonest[cluster][0], 30)}"
        share = profile.finding.segments[cluster].value or 0
        if profile.is_flag and not 0.1 < share < 0.9:
            return f"{name}: {'yes' if share > 0.5 else 'no'}"
        return f"{self._level(cluster, i)} {name}"

    def _figures(self, cluster: int, columns: list[int], twins: list[int]) -> str:
        gaps = np.ptp(self._contrasts[twins], axis=0) * self._used
        finding = self._profiles[i := int(gaps.argmax())].finding
        return f"{'about' if columns == [i] else _plain(finding.name)} {finding.segments[cluster].text}"

    def _trait(self, cluster: int, i: int) -> str:
        profile = self._profiles[i]
        name = shortened(profile.finding.name)
        if profile.commonest:
            value, share, overall = profile.commonest[cluster]
            return f"{name} is {value} in {share:.0%} of its rows, against {overall:.0%} overall"
        return f"{name} is {'1 in' if profile.is_flag else self._level(cluster, i) + ':'} {profile.figures[cluster]}"


def _twins(keys: Sequence[object]) -> list[list[int]]:
    groups = defaultdict(list)
    for cluster, key in enumerate(keys):
        groups[key].append(cluster)
    return [group for group in groups.values() if len(group) > 1]


def _plain(name: str) -> str:
    """A column's name as words within a phrase: 'Annual Income (k$)' becomes 'annual income'."""
    bare = re.sub(r"\s+[(\[][^()\[\]]*[)\]]$|_(mm|cm|km|g|kg|usd|eur|pct)$", "", name).replace("_", " ")
    words = [word.lower() if word[1:].islower() and len(word) > 2 else word for word in bare.split()]
    return shortened(" ".join(words) or name, 36)
