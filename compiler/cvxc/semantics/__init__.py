"""From a syntax tree and data to a checked model."""
