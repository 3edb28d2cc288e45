"""Validating what callers pass in: arrays, sparse matrices, data frames, weights and centres."""
