"""Sweeps: grids, fusing, launching, resuming and the results table."""
