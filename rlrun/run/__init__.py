"""The one training loop, and the folder that it writes."""
