"""Profiling: what each column holds, its codes for missing values, and which columns measure something."""
