"""Everything that imports Dask. It is optional, so nothing imports this package until it is needed."""
