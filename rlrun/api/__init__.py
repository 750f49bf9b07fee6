"""Runs and results from Python."""
