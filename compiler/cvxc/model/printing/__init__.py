"""This package prints expressions and models as .cvx text."""
