"""Rewrite rules turn formulas, as textbooks print them, into atoms. The table is in `rules.py`."""
