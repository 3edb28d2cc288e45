"""Preprocessing: choosing the columns, and encoding them as the points that are clustered."""
