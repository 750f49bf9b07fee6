"""The report on prediction tasks."""
