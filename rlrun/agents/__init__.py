"""Algorithms for one agent. Each is a config and its losses; `algorithm` is what they all subclass."""
