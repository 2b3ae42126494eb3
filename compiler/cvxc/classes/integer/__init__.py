"""Whole numbers, counts and choices: the class of problems that a search solves."""
