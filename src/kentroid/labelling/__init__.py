"""Labelling: each row's cluster, distance and outlier flag, and the exact figures of each cluster."""
