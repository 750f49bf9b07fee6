"""The schema of a run, and the bases of the families' schemas. Imports neither Hydra nor a framework."""
