"""Making the right kind of source for whatever a caller passes as `X`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kentroid.core.host import thread_count
from kentroid.core.metric import METRICS
from kentroid.core.options import Options
from kentroid.inputs.arrays import as_matrix, as_weights
from kentroid.inputs.frames import is_dask, values_of
from kentroid.sources.base import MemorySource, Source
from kentroid.sources.store import RowStore


@contextmanager
def source_for(X: Any, weights: Any, options: Options) -> Iterator[tuple[Source, Callable[[], Any]]]:
    """Yield a source, not yet opened, and a function that returns its labels in the form that suits `X`.

    `X` is an array, a sparse matrix, a data frame or a Dask collection; or a `RowStore` or `Source`, which carry their
    own weights. Options that need all the rows in memory are refused before any row is read, where that is possible.
    """
    metric = METRICS[options.metric]
    threads = thread_count(options.n_jobs)
    if isinstance(X, Source):
        yield X, X.labels
    elif isinstance(X, RowStore):
        options.check_streamable()
        with X.source(metric, threads) as source:
            yield source, source.labels
    elif is_dask(X):
        from kentroid.sources.dask.from_collection import source_for_collection

        with source_for_collection(X, weights, options) as source_and_labels:
            yield source_and_labels
    else:
        matrix = as_matrix(values_of(X))
        source = MemorySource.of(matrix, as_weights(weights, matrix.shape[0]), metric, threads)
        yield source, source.labels
