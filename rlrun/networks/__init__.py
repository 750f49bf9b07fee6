"""Features, cells, heads, distributions, and the module that acts. They know nothing of buffers."""
