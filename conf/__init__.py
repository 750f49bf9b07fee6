"""The built-in configs, shipped as the package rlrun.conf."""
