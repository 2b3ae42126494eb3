"""Newton's methods for smooth terms, on the variables or on the multipliers, with their line search."""
