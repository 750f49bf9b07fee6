"""Prediction from logged data."""
