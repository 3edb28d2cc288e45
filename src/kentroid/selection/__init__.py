"""Choosing the number of clusters, and testing whether clusters are separated."""
