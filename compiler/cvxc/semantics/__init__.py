"""This package is semantic analysis, from a syntax tree and data to the model as written. Start at `analyse.py`."""
