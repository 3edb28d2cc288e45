"""A candidate clustering, as the searches compare them."""

from typing import NamedTuple, Self

from kentroid.core.types import Floats
from kentroid.sources.base import Source
from kentroid.tally import Tally

# Inertias that were measured row by row differ by rounding alone if they are closer than this share.
INERTIA_ROUNDING = 1e-12


class Solution(NamedTuple):
    """The clusters of one sweep, with each centre moved to its mean. It stays valid after later sweeps."""

    centers: Floats  # (k, d), the means
    errors: Floats  # (k,), each cluster's sum of squared distances to its mean
    inertia: float
    swept_centers: Floats  # (k, d), the centres of that sweep

    @classmethod
    def of(cls, source: Source, swept_centers: Floats, tally: Tally) -> Self:
        """From the centres and the tally of the source's last sweep."""
        means = tally.means(swept_centers, source.space)
        return cls(means, *source.approximate_errors(means, tally), swept_centers)
