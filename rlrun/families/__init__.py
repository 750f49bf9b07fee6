"""The families of agents. Each declares itself in its `family.py`, and `registry` lists them."""
