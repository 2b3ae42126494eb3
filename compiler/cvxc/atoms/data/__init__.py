"""The built-in functions that are for data and outputs only."""
