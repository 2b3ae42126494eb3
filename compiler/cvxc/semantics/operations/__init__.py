"""Operators, indices and calls on values that are already lowered, and the lints on them. None needs a context."""
