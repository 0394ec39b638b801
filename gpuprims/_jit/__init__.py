"""Compiled code that serves both the CPU and the GPU. Importing its modules loads Numba."""
