"""Expressions and models as .cvx text."""
