"""This package turns text into a syntax tree, and knows nothing of data."""
