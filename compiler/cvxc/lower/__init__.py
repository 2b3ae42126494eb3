"""From a convex model in atoms to the numeric program, and back."""
