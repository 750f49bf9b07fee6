"""rlrun's sweeper. Hydra accepts plugins from this namespace alone."""
