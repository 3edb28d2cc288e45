"""Dense rows in memory, held to the naive reference with the screen that the engine picks."""

from conformance import Conformance, check_model, examples, problems
from hypothesis import given
from hypothesis import strategies as st

from kentroid.sources.base import MemorySource


class TestMemory(Conformance):
    def source(self, X, weights, metric):
        return MemorySource.of(X, weights, metric, threads=2)


@examples(100)
@given(problems(), st.integers(1, 4))
def test_a_model_agrees_with_direct_distances(problem, count):
    check_model(problem, problem.X, count)
