"""How kernels are compiled and run: the vector type, intrinsics and the thread pool."""
