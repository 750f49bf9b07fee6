"""Linear off-policy prediction (Numba)."""
