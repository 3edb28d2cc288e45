"""k-means on numbers as they are. Code above the engine imports from here and from none of the packages below it.

`fit` clusters an array, a sparse matrix, a Dask collection or a `RowStore`, and returns a `Fit`. Its `Model` labels
new rows.
"""

from kentroid.core.options import Options
from kentroid.core.steps import Step
from kentroid.engine.choosing import Choice
from kentroid.engine.fitting import Fit, fit
from kentroid.engine.inputs import as_centers
from kentroid.engine.model import Model
from kentroid.sources.host import allowed_memory
from kentroid.sources.store import RowStore

__all__ = ["Choice", "Fit", "Model", "Options", "RowStore", "Step", "allowed_memory", "as_centers", "fit"]
