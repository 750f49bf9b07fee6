"""The families of agents. Each loads its framework only when it runs."""
