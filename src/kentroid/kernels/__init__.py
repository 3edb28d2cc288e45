"""The inner loops, written in Python and compiled to machine code.

Each module here is one method or one kind of pass over the rows. `runtime/` has what kernels are written with, and
loads their machine code. `compiler/` makes that code with Numba, and is imported only when a kernel is not built yet.
"""
