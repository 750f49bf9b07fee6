"""Finding runs, and writing the HTML report."""
