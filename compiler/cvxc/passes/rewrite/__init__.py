"""Rewrite rules, which iteration formulas as textbooks print them into atoms."""
