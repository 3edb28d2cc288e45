"""Each centre's utility: how much the inertia would rise if it were removed and its rows went to their runners-up.

Fritzke, "Breathing K-Means", arXiv:2006.15666.
"""

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Int32_1D


@kernel
def accumulate_utilities(
    labels: Int32_1D, runners_up: Int32_1D, losses: Float64_1D, out: Float64_2D, successors: Int32_1D
) -> None:
    """Add each row's loss to its cluster's utility in `out[0]`. `out` (2, k) starts as zeros.

    `successors` (k,) receives the runner-up of most of each cluster's rows, if one has a majority. That is the
    Boyer-Moore majority vote, whose counts are kept in `out[1]`.
    """
    utilities = pointer(out)
    votes = utilities + out.shape[1]
    leaders = pointer(successors)
    for i in range(losses.size):
        j = pointer(labels)[i]
        runner_up = pointer(runners_up)[i]
        utilities[j] += pointer(losses)[i]
        leaders[j] = leaders[j] if votes[j] else runner_up
        votes[j] += 1 if leaders[j] == runner_up else -1
