"""This package is the intermediate representation: expressions, with their shapes, values, affine maps and text."""
