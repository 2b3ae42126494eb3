"""A geometric program is convex in the logarithms of its variables."""
