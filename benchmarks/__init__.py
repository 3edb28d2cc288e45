"""Timings against other libraries: `python -m benchmarks [topic ...]`."""
