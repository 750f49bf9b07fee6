"""From a command line to a checked config, through Hydra."""
