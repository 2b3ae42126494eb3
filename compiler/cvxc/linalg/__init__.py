"""Linear algebra that knows nothing of optimisation: linear and affine maps, factorisations, equilibration."""
