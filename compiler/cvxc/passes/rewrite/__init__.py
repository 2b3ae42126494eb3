"""Rewrite rules, which turn formulas as textbooks print them into atoms."""
