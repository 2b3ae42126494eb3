"""An atom of these kinds stays whole in the objective, where the methods and the verifier use its derivatives."""

from __future__ import annotations

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.linalg.arrays import Floats
from cvxc.model.atom import Aggregate, Atom, Builder, Entrywise
from cvxc.model.nodes.expression import Expr


class Kink(Entrywise):
    """A penalty that is linear on either side of zero."""

    @property
    def slopes(self) -> tuple[float, float]:
        raise NotImplementedError

    def value(self, x: Floats) -> Floats:
        largest: Floats = np.maximum(self.slopes[0] * x, self.slopes[1] * x) + 0.0
        return largest


class SmoothAtom(Atom):
    is_asymptotic = False  # Wherever it has a linear asymptote, it never reaches it.

    @property
    def slopes(self) -> tuple[float, float]:
        """A partial derivative's limits at the left and right ends of the domain."""
        return -np.inf, np.inf

    @property
    def curved_radius(self) -> float:
        """How far from zero it stays curved, if it flattens out."""
        return 0.0


class Differentiable(SmoothAtom, Entrywise):
    """A smooth function of each entry, convex or concave."""

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def argument(self, slopes: Floats) -> Floats:
        """Where it has these slopes. Only a function that has every slope somewhere need say."""
        return np.full(len(slopes), np.nan)


class WithoutConeForm(SmoothAtom):
    """No cone of the solver's represents it, so it can only be a term. Each of Newton's steps is a cone program."""

    def rule(self, build: Builder, x: Expr) -> Expr:
        raise self.refusal()

    def refusal(self) -> CvxError:
        return CvxError(
            f"`{self.called}` has no cone form, so it can only be a term of the objective, solved by Newton's method",
            self.span,
            help="keep it out of constraints and other functions, and do not export it or ask for the plain form",
        )


class DifferentiableAggregate(SmoothAtom, Aggregate):
    """A smooth convex function of each group of entries. The groups are the rows of these methods' arrays."""

    def derivatives(self, groups: Floats) -> tuple[Floats, Floats, Floats]:
        """The gradient, and the d and v for which the Hessian is diag(d) − vv'."""
        raise NotImplementedError

    def conjugate(self, multipliers: Floats) -> tuple[Floats, Floats]:
        """Nearby points in the domain of the convex conjugate, and its values there."""
        raise NotImplementedError

    def final_gradient(self, directions: Floats) -> Floats:
        """The gradient far out along each direction."""
        raise NotImplementedError
