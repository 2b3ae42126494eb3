"""The kinds of node in an expression graph."""
