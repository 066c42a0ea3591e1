"""Compiles plain Python functions to cached machine code. Only this package imports Numba."""
