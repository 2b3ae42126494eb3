"""Every tolerance of the verifier is here, with the failure that it prevents. The user's own is `Run.tolerance`."""

from __future__ import annotations

import math

from cvxc.linalg.arrays import EPSILON

# A sum of many terms is off by about this share of their absolute values.
ROUNDING = 30 * EPSILON

# A row that holds only noise is measured against this share of its reference magnitude. Against its own terms, the
# zeros of every lasso would fail.
NOISE = 1e-2

# A certificate or a ray can be refined without limit, so it is held to more than a point is. False certificates for a
# lasso with y near 1e6 score 2e-8.
CERTIFICATE = 1e-8

# A point that breaks a constraint by more than this is no answer at all, and is not shown.
USABLE = 1e-3

# A Newton step is looked for along curvatures down to this share of the diagonal. On NIST's Filip, a point with no
# correct digit differs from the optimum along one of 1e-19.
FLATTEST = 1e-20

# The model as written may differ from the program by this many times the allowed gap, since each atom's bound on its
# value is slack by a part of that gap.
AUDIT_GAPS = 10


def on_cones(tolerance: float) -> float:
    """A non-polyhedral cone fixes a point and its multipliers only to about the root of the objective's accuracy."""
    return max(tolerance, math.sqrt(tolerance) / 10)
