"""Soft actor-critic, with and without memory (PyTorch)."""
