"""Names for the arrays that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int32]
Indices = NDArray[np.integer[Any]]
Matrix = Any  # a 2-D NumPy array of any real type and layout, or a SciPy CSR matrix
