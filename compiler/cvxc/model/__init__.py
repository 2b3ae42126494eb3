"""What an expression is: its shape, curvature, value, affine map and text."""
