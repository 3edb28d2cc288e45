"""k-means on numbers as they are. Code above the engine imports from here, and not from the packages below.

`fit` clusters an array, a sparse matrix, a data frame, a Dask collection or a `RowStore`, and returns a `Fit`. Its
`Model` labels new rows. `rough_labels`, `merge_path` and `borders` are single steps, on a sample in memory.
"""

from kentroid.core.host import allowed_memory
from kentroid.core.options import Options
from kentroid.core.steps import Step
from kentroid.engine.automatic import allowed_counts
from kentroid.engine.fitting import Fit, fit
from kentroid.engine.samples import borders, merge_path, rough_labels
from kentroid.inputs.arrays import as_centers
from kentroid.model import Model
from kentroid.selection.choose_k import Choice, close_call, only_copies
from kentroid.selection.merge_path import PathLevel
from kentroid.selection.rounding import Rounding, rows_to_inspect
from kentroid.selection.separation import Borders
from kentroid.sources.store import RowStore

__all__ = [
    "Borders",
    "Choice",
    "Fit",
    "Model",
    "Options",
    "PathLevel",
    "Rounding",
    "RowStore",
    "Step",
    "allowed_counts",
    "allowed_memory",
    "as_centers",
    "borders",
    "close_call",
    "fit",
    "merge_path",
    "only_copies",
    "rough_labels",
    "rows_to_inspect",
]
