"""Presolve: transforms to a smaller program, each with its postsolve."""
