"""The rlrun command."""
