"""Sources know where the rows are: in memory, on disk or on a Dask cluster.

Algorithms see rows only through a source. They send it centres, and get back sums, reductions and samples.
"""
