"""Gradient steps and conjugate gradients serve data that is too large for a Hessian."""
