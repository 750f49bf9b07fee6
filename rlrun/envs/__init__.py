"""Environments. They trade NumPy arrays and know no agent."""
