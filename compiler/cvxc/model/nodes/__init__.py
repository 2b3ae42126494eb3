"""These are the kinds of node in an expression graph, apart from the atoms."""
