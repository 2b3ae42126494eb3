"""A setting is a constant that must be one number, text or vector for all iterations of a loop."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxc.atoms.data.tables import level_codes
from cvxc.base.diagnostics import CvxError, shorten
from cvxc.model.atom import Setting
from cvxc.model.cells import as_numbers, numeric
from cvxc.model.nodes.expression import Constant, densify
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.text import scalar
from cvxc.model.shapes import require_vector


class Varies(Exception):
    """A shape or a setting changes between iterations, so the loop starts again, unrolled."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop


def same_at_each_iteration(x: Constant) -> Constant:
    if x.loop is None:
        return x
    if (x.data != x.data[:1]).any():
        raise Varies(x.loop)
    return Constant(x.data[:1], x.shape)


def setting_value(x: Constant, rule: Setting, what: str) -> Any:
    """A constant as the number, text or vector that a setting asks for."""
    fixed = same_at_each_iteration(x)
    if rule.kind == "list of cells":
        return tuple(densify(fixed.data).ravel().tolist())
    if rule.kind == "labels":
        require_vector(fixed.shape, "strata")
        return level_codes(fixed).astype(float)
    value: Any = None
    if rule.kind in ("number", "whole", "vector") and fixed.dtype == object:
        fixed = Constant(as_numbers(fixed.data), fixed.shape)
    if fixed.data.dtype != object:
        numeric(fixed, infinite=True)
    if rule.kind == "vector" and fixed.shape.is_vector and fixed.data.dtype != object:
        value = densify(fixed.data).ravel().astype(float)
    elif fixed.shape.is_scalar:
        value = fixed.data.item()
    if value is None or not rule.accepts(value):
        found = shorten(scalar(value)) if np.isscalar(value) else fixed.shape
        raise CvxError(f"{what} must be {rule.requirement()}, not {found}")
    if rule.kind == "vector" or isinstance(value, str):
        return value
    return float(value) if rule.kind in ("number", "cell") else int(value)
