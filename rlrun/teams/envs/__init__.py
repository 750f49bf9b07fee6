"""Batched environments for teams of agents."""
