"""This package reads a solve by the model's own names: values, duals, the explanation and conflicts."""
