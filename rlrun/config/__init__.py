"""Typed schemas and compatibility checks. Imports neither Hydra nor a framework."""
