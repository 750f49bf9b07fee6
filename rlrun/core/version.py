"""The version, where any layer may import it."""

__version__ = "0.3.0"
