"""What a family of agents declares, and what those that play episodes share."""
