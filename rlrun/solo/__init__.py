"""The family of one agent (PyTorch): it joins any algorithm to its env, its experience and its files."""
