"""The `cvxc` command."""
