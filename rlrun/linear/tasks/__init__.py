"""Finite prediction tasks, as tables."""
