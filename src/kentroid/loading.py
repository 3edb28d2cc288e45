"""`kentroid.load`."""

from typing import Any

from kentroid.files import PathLike
from kentroid.segments.model_file import read_model
from kentroid.segments.segmenter import Segmenter


def load(path: PathLike) -> Any:
    """Read a saved model, in JSON or .npz.

    What `KMeans.save` wrote comes back as a fitted `KMeans`. What `kentroid fit` or `cluster(...).save` wrote comes
    back as a model with `k`, `names`, `predict` and `save`. The `predict` of either takes tables and paths.
    """
    file = read_model(path)
    if file.features is not None or file.projection is not None:
        return Segmenter(file)
    from kentroid.estimator.loaded import from_file  # imports scikit-learn

    return from_file(file)
