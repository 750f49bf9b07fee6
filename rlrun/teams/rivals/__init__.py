"""Who plays against whom, and the players that do not learn."""
