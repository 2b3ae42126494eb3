"""The built-in functions. Importing this package fills the registry; each module is one section of the manual."""

from cvxc.atoms import exponential, linear, piecewise, power, quadratic, spectral
from cvxc.atoms.data import features, numeric
from cvxc.model.atom import BUILTINS

SECTIONS = (linear, piecewise, quadratic, power, exponential, spectral, numeric, features)
__all__ = ["BUILTINS", "SECTIONS"]
