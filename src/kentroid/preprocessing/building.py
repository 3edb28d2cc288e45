"""Fitting an encoder to each kind of column."""

import numpy as np
from msgspec.structs import replace

from kentroid.decisions import OptionError, Remedy
from kentroid.errors import InputError
from kentroid.parsing.batch import ParsedBatch
from kentroid.preprocessing.encoders import (
    AnyEncoder,
    CategoricalEncoder,
    DateEncoder,
    LocationEncoder,
    NumericEncoder,
    OrdinalEncoder,
    VectorEncoder,
)
from kentroid.preprocessing.encoders.base import Scale
from kentroid.preprocessing.encoders.location import unit_vectors
from kentroid.preprocessing.scaling import INDICATOR_HEIGHT, bulk_range, fit_scaling, past_far_groups
from kentroid.profiling.categories import MAX_CATEGORIES, Categories
from kentroid.profiling.identifiers import words_of
from kentroid.profiling.profile import TableProfile, Values
from kentroid.profiling.roles import MAX_USED_CATEGORIES
from kentroid.profiling.statistics import Moments
from kentroid.text import quoted

_ONE_HOT_HEIGHT = 1.5**0.5  # a squared distance of 3, not 2, as the variance is spread over several directions
_LATITUDE = ("lat", "latitude")
_LONGITUDE = ("lon", "lng", "long", "longitude")


def fit_numeric(
    profile: TableProfile, name: str, values: Values, codes: tuple[float, ...], scale: Scale
) -> NumericEncoder:
    encoder = NumericEncoder(name=name, conventions=profile.numbers[name].conventions, missing=codes)
    return fit_scaling(encoder, values, scale)


def fit_date(profile: TableProfile, name: str, scale: Scale) -> DateEncoder:
    sample = profile.table.sample
    encoder = DateEncoder(name=name, order=profile.table.formats[name].date_order)
    return fit_scaling(encoder, Values.of_sample(encoder.read(sample)[:, 0], profile.row_weights(sample)), scale)


def fit_ordinal(profile: TableProfile, name: str, levels: list[str]) -> OrdinalEncoder:
    sample = profile.table.sample
    encoder = OrdinalEncoder(name=name, levels=tuple(levels))
    values = Values.of_sample(encoder.read(sample)[:, 0], profile.row_weights(sample))
    return replace(fit_scaling(encoder, values, "auto"), fences=None)  # no step of a scale is a mistake


def fit_categorical(name: str, categories: Categories, scale: Scale, named: bool) -> CategoricalEncoder:
    """Unless the user `named` the column, its rare values are left out of the model, and count as missing."""
    values = categories.values if named else categories.common(MAX_USED_CATEGORIES)
    if not 0 < len(values) <= MAX_CATEGORIES:
        problem = f"Column {quoted(name)} has {len(values):,} different texts; the limit is {MAX_CATEGORIES}."
        raise OptionError(f"{problem} Group its values, or leave it out.", Remedy("choose the columns", "columns"))
    ordered = tuple(sorted(values, key=str.casefold))
    if len(categories.values) == 1:
        return CategoricalEncoder(
            name=name, categories=ordered, empty="zeros", height=INDICATOR_HEIGHT if scale == "auto" else 1.0
        )
    if scale != "auto":
        return CategoricalEncoder(name=name, categories=ordered, unknown="zeros")
    # Two rows that differ are equally far apart however rare their values are.
    if len(ordered) == 2:
        return CategoricalEncoder(name=name, categories=ordered, drop_first=True, height=INDICATOR_HEIGHT)
    return CategoricalEncoder(name=name, categories=ordered, height=_ONE_HOT_HEIGHT)


def fit_vector(profile: TableProfile, name: str, scale: Scale) -> VectorEncoder:
    column = profile.vectors[name]
    if not column.width:
        raise InputError(f"Column {quoted(name)} has only empty lists. Cluster on other columns.")
    if column.bounds is None:
        return VectorEncoder(name=name, length=column.width)
    span = column.bounds[1] - column.bounds[0]
    center, spread = (column.bounds[0], span) if scale == "minmax" else (column.moments.mean, column.moments.deviation)
    spread = np.where((span > 0) & (spread > 0), spread, 1.0)
    return VectorEncoder(name=name, length=column.width, center=tuple(center.tolist()), spread=tuple(spread.tolist()))


def with_mean_fill(encoder: AnyEncoder, sample: ParsedBatch) -> AnyEncoder:
    points = encoder.transform(encoder.read(sample))
    present = np.maximum((~np.isnan(points)).sum(axis=0), 1)
    return replace(encoder, fill=tuple((np.nansum(points, axis=0, dtype=np.float64) / present).tolist()))


def find_locations(values: dict[str, Values]) -> dict[str, str]:
    """Each column of latitudes among these, and its column of longitudes: "pickup_lat" goes with "pickup_lon"."""

    def named(words: tuple[str, ...], limit: float) -> dict[tuple[str, ...], str]:
        found = {}
        for name, column in values.items():
            parts = words_of(name)
            if set(parts) & set(words) and max(map(abs, bulk_range(column))) <= limit:
                rest = [part for part in parts if part not in (*words, "n", "e")]  # as in "Lat (°N)"
                found[(*rest, *filter(str.isdigit, name))] = name
        return found

    latitudes = named(_LATITUDE, 90)
    longitudes = named(_LONGITUDE, 360)
    return {name: longitudes[rest] for rest, name in latitudes.items() if longitudes.get(rest, name) != name}


def fit_location(profile: TableProfile, latitude: str, longitude: str) -> LocationEncoder:
    """A place is scaled to count as much as two columns."""
    sample = profile.table.sample
    encoder = LocationEncoder(name=latitude, longitude=longitude)
    vectors = unit_vectors(encoder.read(sample))
    present = ~np.isnan(vectors[:, 0])
    if not present.any():
        raise InputError(f"No row has both {quoted(latitude)} and {quoted(longitude)}. Leave one of them out.")
    center = np.median(vectors[present], axis=0)
    distances = np.linalg.norm(vectors - center, axis=1)
    spread_out = Values.of_sample(distances, None)
    edge = bulk_range(spread_out)[1]
    fence = past_far_groups(spread_out.tails, edge, (3 + 40 / spread_out.count) * edge) if edge else None
    ordinary = distances <= (fence or np.inf)
    weights = profile.row_weights(sample)
    moments = Moments().add(vectors[ordinary], None if weights is None else weights[ordinary])
    spread = float(np.sqrt(np.square(moments.deviation).sum() / 2))
    return replace(encoder, center=tuple(center.tolist()), spread=spread or 1.0, fence=fence)
