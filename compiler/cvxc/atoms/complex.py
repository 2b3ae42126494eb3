"""These functions take a complex value apart, or conjugate it."""

from __future__ import annotations

import numpy as np

from cvxc.linalg.arrays import Cells, Floats
from cvxc.model.atom import builtin
from cvxc.model.data_functions import pointwise
from cvxc.model.nodes.complex import Part, conjugate
from cvxc.model.nodes.expression import Expr


@builtin("real", "real([1 + 2i; -3])", takes_complex=True, latex=r"\operatorname{Re}(#1)")
def real(z: Expr) -> Expr:
    """The real part. It is affine, as the next two are."""
    return Part(z) if z.is_complex else z


@builtin("imag", "imag([1 + 2i; -3])", takes_complex=True, latex=r"\operatorname{Im}(#1)")
def imag(z: Expr) -> Expr:
    """The imaginary part."""
    return Part(z, is_imaginary=True) if z.is_complex else 0 * z


@builtin("conj", "conj([1 + 2i; -3])", takes_complex=True, latex=r"\overline{#1}")
def conj(z: Expr) -> Expr:
    """The complex conjugate."""
    return conjugate(z)


@pointwise("angle", "angle([1 + 2i; -3])", takes_complex=True, latex=r"\operatorname{arg}(#1)")
def angle(z: Cells) -> Floats:
    """The argument, in radians from −π to π. It is for data and outputs only."""
    angles: Floats = np.angle(z + 0.0)
    return angles
