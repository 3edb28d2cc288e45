"""What kernels are written with, and how they are loaded and run. Nothing here imports Numba."""
