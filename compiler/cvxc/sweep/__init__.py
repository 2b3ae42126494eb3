"""This package solves one model many times: over values of its parameters, and over folds of its rows."""
