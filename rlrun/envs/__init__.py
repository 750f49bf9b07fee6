"""What the envs of several families share."""
