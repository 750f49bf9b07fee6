"""Sending runs to Weights & Biases or MLflow."""
