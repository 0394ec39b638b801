"""Compiling, loading and launching kernels, and the memory they need beside their arrays."""
