"""k-means on numbers as they are. Code above the engine imports from here, and not from the packages below.

`fit` clusters an array, a sparse matrix, a data frame, a Dask collection or a `RowStore`, and returns a `Fit`. Its
`Model` labels new rows.
"""

from kentroid.core.host import allowed_memory
from kentroid.core.options import Options
from kentroid.core.steps import Step
from kentroid.engine.fitting import Fit, fit
from kentroid.inputs.arrays import as_centers
from kentroid.model import Model
from kentroid.selection.choose_k import Choice
from kentroid.sources.store import RowStore

__all__ = ["Choice", "Fit", "Model", "Options", "RowStore", "Step", "allowed_memory", "as_centers", "fit"]
