"""The ONNX graph of a fitted estimator. skl2onnx calls these functions, so it is installed whenever they run.

As for scikit-learn's `KMeans`, the outputs are `label` (n,) and `scores` (n, k), which are those of `predict` and
`transform`. The graph computes in float64, about a point among the centres: in float32, or about a far origin, the
expanded square `|x|^2 - 2 x.c + |c|^2` would lose the digits that decide a label.
"""

from typing import Any

import numpy as np

from kentroid.engine import Model
from kentroid.inputs.arrays import check_width

# ONNX's codes for these types
_FLOAT = 1
_DOUBLE = 11


def set_output_types(operator: Any) -> None:
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, Int64TensorType

    k, d = operator.raw_operator.model_.centers.shape
    widths = [variable.type.shape[-1] for variable in operator.inputs]
    if all(isinstance(width, int) for width in widths):
        check_width(sum(widths), d)
    n = operator.inputs[0].get_first_dimension()
    is_double = any(isinstance(variable.type, DoubleTensorType) for variable in operator.inputs)
    label, scores = operator.outputs
    label.type = Int64TensorType([n])
    scores.type = (DoubleTensorType if is_double else FloatTensorType)([n, k])


def add_nodes(scope: Any, operator: Any, container: Any) -> None:
    from skl2onnx.common.data_types import DoubleTensorType

    graph = _Graph(scope, container)
    model: Model = operator.raw_operator.model_
    columns = [graph.node("Cast", variable.full_name, to=_DOUBLE) for variable in operator.inputs]
    rows = graph.node("Concat", *columns, axis=1)  # a data frame has an input for each column
    ranks, distances = (_cosine if model.metric == "cosine" else _euclidean)(graph, model, rows)

    label, scores = operator.outputs
    graph.node("ArgMin", ranks, axis=1, keepdims=0, output=label.full_name)
    precision = _DOUBLE if isinstance(scores.type, DoubleTensorType) else _FLOAT
    graph.node("Cast", distances, to=precision, output=scores.full_name)


class _Graph:
    def __init__(self, scope: Any, container: Any) -> None:
        self._scope = scope
        self._container = container

    def node(self, kind: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add an operator, whose inputs are names or arrays, and return the name of its output."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or self._scope.get_unique_variable_name(f"kmeans_{kind}")
        name = self._scope.get_unique_operator_name(f"kmeans_{kind}")
        self._container.add_node(kind, names, output, name=name, **attributes)
        return output

    def _constant(self, value: Any) -> str:
        array = np.array(value, np.float64, ndmin=1)
        name: str = self._scope.get_unique_variable_name("kmeans_constant")
        self._container.add_initializer(name, _DOUBLE, list(array.shape), array.ravel())
        return name

    def squared_lengths(self, rows: str, d: int) -> str:
        """(n, 1). `ReduceSumSquare` would do, but its signature depends on the operator set."""
        return self.node("MatMul", self.node("Mul", rows, rows), np.ones((d, 1)))

    def ranks(self, rows: str, centers: Any) -> str:
        """`|c|^2 - 2 x.c`, (n, k): each row's squared distances, less its own squared length."""
        return self.node("Add", self.node("MatMul", rows, -2 * centers.T), np.square(centers).sum(axis=1))


def _euclidean(graph: _Graph, model: Model, rows: str) -> tuple[str, str]:
    """Values (n, k) that are least at each row's nearest centre, and the distances."""
    origin = np.sort(model.centers, axis=0)[len(model.centers) // 2]
    centers = model.centers - origin
    rows = graph.node("Sub", rows, origin)
    if model.scale is not None:
        centers *= model.scale
        rows = graph.node("Mul", rows, model.scale)
    ranks = graph.ranks(rows, centers)
    squares = graph.node("Add", ranks, graph.squared_lengths(rows, len(origin)))
    return ranks, graph.node("Sqrt", graph.node("Max", squares, 0))


def _cosine(graph: _Graph, model: Model, rows: str) -> tuple[str, str]:
    """The same. A row of zeros has the label 0, and is at distance 1 from every centre."""
    lengths = graph.node("Sqrt", graph.squared_lengths(rows, model.centers.shape[1]))
    divisors = graph.node("Max", lengths, np.finfo(float).tiny)
    has_direction = graph.node("Div", lengths, divisors)  # 1, or 0 for a row of zeros
    ranks = graph.node("Mul", graph.ranks(graph.node("Div", rows, divisors), model.centers), has_direction)
    squares = graph.node("Add", ranks, graph.node("Sub", 2, has_direction))
    return ranks, graph.node("Max", graph.node("Mul", squares, 0.5), 0)
