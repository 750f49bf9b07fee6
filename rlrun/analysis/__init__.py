"""What reports are built from: runs as data, statistics, and the section on agents that play episodes."""
