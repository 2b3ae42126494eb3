"""The built-in functions live here, and importing this package fills their registry."""

from cvxc.atoms import complex, counts, exponential, likelihoods, linear, piecewise, power, quadratic, spectral
from cvxc.atoms.data import (
    designs,
    factors,
    features,
    long_tables,
    matrices,
    numeric,
    sensitivities,
    splines,
    statistics,
    tables,
)
from cvxc.model.atom import BUILTINS

# Each module is one section of the manual, under this title.
SECTIONS = {
    linear: "Affine",
    piecewise: "Piecewise linear",
    quadratic: "Second order",
    power: "Power",
    exponential: "Exponential",
    likelihoods: "Likelihoods",
    spectral: "Semidefinite",
    counts: "Counts",
    complex: "Complex numbers",
    numeric: "Data and outputs only",
    matrices: "Linear algebra",
    tables: "Tables, text and dates",
    long_tables: "Long tables",
    factors: "Factors",
    splines: "Splines",
    features: "Features and kernels",
    statistics: "Statistics",
    sensitivities: "Sensitivity",
    designs: "Experimental designs",
}
__all__ = ["BUILTINS", "SECTIONS"]
