"""Computing on one block of rows. This layer drives the kernels.

A `Block` is an immutable set of dense or sparse rows. An `Assigner` holds what a fit learns about one block: labels,
distance bounds and sums by cluster.
"""
