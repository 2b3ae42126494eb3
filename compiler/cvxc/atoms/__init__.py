"""The built-in functions. Importing this package fills the registry; each module is one section of the manual."""

from cvxc.atoms import exponential, features, linear, numeric, piecewise, power, quadratic, spectral
from cvxc.model.atom import BUILTINS

SECTIONS = (linear, piecewise, quadratic, power, exponential, spectral, numeric, features)
__all__ = ["BUILTINS", "SECTIONS"]
