"""The GPU backend: compiling, loading and launching kernels, and the memory they need beside their arrays."""
