"""The methods for large semidefinite cones: an interior-point method for few constraints, and ADMM for many."""
