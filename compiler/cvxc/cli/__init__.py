"""This package is the `cvxc` command."""
