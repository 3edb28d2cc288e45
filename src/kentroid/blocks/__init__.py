"""Blocks compute on some rows, and keep their labels and bounds beside them."""
