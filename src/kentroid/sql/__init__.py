"""A model's rule as one SQL query: read the cells, encode them, and pick the nearest centre."""
