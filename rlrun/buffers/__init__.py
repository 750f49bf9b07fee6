"""Preallocated stores of experience."""
