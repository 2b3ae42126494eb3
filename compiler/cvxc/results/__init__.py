"""The record of a solve, by name: values, duals, the explanation and conflicts."""
