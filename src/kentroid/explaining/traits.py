"""The sentences on a segment's card: its outcomes, what sets it apart, and how it differs from its neighbour."""

from collections.abc import Iterator, Sequence

import numpy as np

from kentroid.explaining.naming import level_word, step_word
from kentroid.explaining.profiles import ColumnProfile, Profile
from kentroid.text import short_headings
from kentroid.views.findings import Headline
from kentroid.views.wording import share_text

_HEADING_WIDTH = 60
_MOST_OUTCOME_CATEGORIES = 4  # of more, a card shows the two that are most over-represented


class Traits:
    """Sentences about these columns. Each rounds the averages as the report's table does."""

    def __init__(self, columns: Sequence[ColumnProfile]) -> None:
        self._columns = columns
        self._profiles = [profile for column in columns for profile in column.profiles]
        self._headings = short_headings([column.name for column in columns], _HEADING_WIDTH)
        self._strengths = np.array([_strengths(profile) for profile in self._profiles]).T

    def strongest(self, cluster: int, most: int, first: Sequence[Profile] = ()) -> tuple[str, ...]:
        """A sentence each for the columns in which the segment is high or low, after those for `first`."""
        chosen = {profile.column: profile for profile in first}
        strengths = self._strengths[cluster] if self._profiles else np.empty(0)
        for index in np.argsort(-strengths, kind="stable"):
            if len(chosen) >= most or not strengths[index]:
                break
            chosen.setdefault(self._profiles[index].column, self._profiles[index])
        return tuple(self._sentence(profile.typical_of(cluster), cluster) for profile in chosen.values())

    def difference(self, profile: Profile, cluster: int, other: int) -> str:
        profile = profile.typical_of(cluster)
        return f"{self._label(profile)} ({profile.text(cluster)} against {profile.text(other)})"

    def headlines(self, cluster: int) -> Iterator[Headline]:
        """The segment's figures, if these columns are outcomes."""
        for column in self._columns:
            profiles = [profile for profile in column.profiles if profile.text(cluster)]
            if len(profiles) > _MOST_OUTCOME_CATEGORIES:
                profiles = sorted(profiles, key=lambda profile: -profile.contrasts[cluster])[:2]
            yield from (self._headline(profile, cluster) for profile in profiles)

    def _label(self, profile: Profile) -> str:
        return profile.label(self._headings[profile.column])

    def _headline(self, profile: Profile, cluster: int) -> Headline:
        label = self._label(profile)
        own = profile.text(cluster)
        against = f"against {profile.text()} overall"
        if profile.category:
            return Headline(own, label, against)
        if profile.total_shares is None:
            return Headline(own, f"average {label}", against)
        return Headline(share_text(profile.total_shares[cluster]), f"of all {label}", f"average {own}, {against}")

    def _sentence(self, profile: Profile, cluster: int) -> str:
        heading = self._headings[profile.column]
        own = profile.text(cluster)
        against = f"against {profile.text()} overall"
        if profile.category:
            return f"{heading} is {profile.category} in {own} of its rows, {against}"
        if profile.steps:
            return f"{heading} is near “{step_word(profile, cluster)}”: average {own}, {against}"
        if profile.compass or not profile.levels[cluster]:
            return f"{heading}: average {own}, {against}"
        return f"{heading} is {level_word(profile, cluster)}: average {own}, {against}"


def _strengths(profile: Profile) -> np.ndarray:
    """How much each segment stands out; 0 where it does not. Of many categories, a common one says more than a rare."""
    strengths = abs(profile.contrasts) * (profile.levels != 0) * profile.coverage
    if profile.category and not profile.opposite:
        strengths *= np.where(profile.levels > 0, 1, 0.5)
    return np.asarray(strengths)
