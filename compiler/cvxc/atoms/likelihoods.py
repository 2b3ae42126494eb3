"""These atoms are the log-likelihoods of probit, complementary log-log, ordinal and Cox models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxc.atoms.linear import Dot, vec
from cvxc.atoms.risk_sets import NestedLogSumExps, OverlappingLogSumExps, RiskSets, entries_at
from cvxc.base.diagnostics import CvxError, listing
from cvxc.linalg.arrays import TINY, Floats
from cvxc.model import shapes
from cvxc.model.atom import POSITIVE, Atom, Builder, Reducible, setting
from cvxc.model.convexity import CONCAVE, CONVEX, INCREASING, NEITHER, NONNEGATIVE, NONPOSITIVE
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.gather import Join
from cvxc.model.nodes.text import Level, Text, negated
from cvxc.model.shapes import SCALAR, Shape
from cvxc.model.terms import Differentiable, WithoutConeForm

_FAR_TAIL = -1e4  # Here the curvature of log Φ is within 1e-8 of its limit, and its formula has lost as much.


class LogNormalCdf(WithoutConeForm, Differentiable, name="log_normcdf"):
    """log(normcdf(x)), of probit and Tobit models. It has no cone form, so it may only be a term of the objective."""

    curvature, sign, monotonicity = CONCAVE, NONPOSITIVE, (INCREASING,)
    slopes, is_asymptotic = (np.inf, 0.0), True
    samples = ("log_normcdf([-3, 0.5; 0, 2])",)
    latex = r"\log \Phi(#1)"

    def value(self, x: Floats) -> Floats:
        from scipy.special import log_ndtr

        logarithms: Floats = log_ndtr(x)
        return logarithms

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        from scipy.special import erfcx

        # A slope that underflows to zero would look stationary.
        mills = np.sqrt(2 / np.pi) / erfcx(-x / np.sqrt(2)) + TINY
        return mills, np.where(x < _FAR_TAIL, -1.0, -mills * (x + mills))


def _log_of_one_less_exp(u: Floats) -> Floats:
    """log(1 − e⁻ᵘ), to full precision at both ends."""
    return np.where(u < np.log(2), np.log(-np.expm1(-u)), np.log1p(-np.exp(-u)))


def _log_gumbel_cdf(x: Floats) -> Floats:
    hazard = np.exp(x)
    return np.where(hazard > TINY, _log_of_one_less_exp(hazard), x)


class LogGumbelCdf(WithoutConeForm, Differentiable):
    """log(1 − exp(−eˣ))."""

    called = "log(1 - exp(-exp(x)))"
    curvature, sign, monotonicity = CONCAVE, NONPOSITIVE, (INCREASING,)
    slopes, curved_radius, is_asymptotic = (1.0, 0.0), 1.0, True

    def value(self, x: Floats) -> Floats:
        return _log_gumbel_cdf(x)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        hazard = np.exp(x).clip(TINY, -np.log(TINY))
        slope = hazard / np.expm1(hazard)
        return slope, -slope * np.maximum(hazard + slope - 1, hazard / 2)  # The bound holds, and has no cancellation.

    def show(self, x: Text) -> Text:
        return Text(f"log(1 - exp(-exp({x})))")


class LogInterval(WithoutConeForm):
    """log(F(u) − F(−v)) for each row (u, v) of a matrix, with u + v > 0. A subclass is the `Distribution` F."""

    cdf: str  # This prints F.
    curvature, sign, monotonicity, restricts = CONCAVE, NONPOSITIVE, (INCREASING,), True

    def log_chances(self, pairs: Floats) -> Floats:
        raise NotImplementedError

    def log_density(self, x: Floats) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def least_excess(self, x: Floats) -> Floats:
        raise NotImplementedError

    def result_shape(self, pairs: Shape) -> Shape:
        return Shape(pairs.rows)

    def value(self, pairs: Floats) -> Floats:
        return self.log_chances(pairs)[:, :, None]

    @property
    def printed(self) -> Sequence[Expr]:
        return self.args[0].args if isinstance(self.args[0], Join) else self.args

    def show(self, *parts: Text) -> Text:
        u, v = parts if len(parts) == 2 else (Text(f"{parts[0].at(Level.ATOMIC)}[:, {at}]") for at in (1, 2))
        return Text(f"log({self.cdf.format(u)} - {self.cdf.format(negated(v))})")


class LogNormalInterval(LogInterval):
    called, cdf = "log(normcdf(a) - normcdf(b))", "normcdf({})"

    def log_chances(self, pairs: Floats) -> Floats:
        """It is symmetric in u and v, so the tail that has more digits is taken."""
        from scipy.special import log_ndtr

        whole, beyond = log_ndtr(pairs.min(axis=-1)), log_ndtr(-pairs.max(axis=-1))
        logarithms: Floats = whole + _log_of_one_less_exp((whole - beyond).clip(min=0))
        return logarithms

    def log_density(self, x: Floats) -> tuple[Floats, Floats]:
        return -(x**2 + np.log(2 * np.pi)) / 2, -x

    def least_excess(self, x: Floats) -> Floats:
        bounds: Floats = 1 / (np.abs(x) + 2)
        return bounds


class LogGumbelInterval(LogInterval):
    called, cdf = "log(exp(-exp(b)) - exp(-exp(a)))", "(1 - exp(-exp({})))"

    def log_chances(self, pairs: Floats) -> Floats:
        """It is the chance to outlast the lower end, and then to fail under the hazard between the ends."""
        between = pairs[..., 0] + _log_of_one_less_exp(pairs.sum(axis=-1).clip(min=0))
        logarithms: Floats = _log_gumbel_cdf(between) - np.exp(-pairs[..., 1])
        return logarithms

    def log_density(self, x: Floats) -> tuple[Floats, Floats]:
        hazard = np.exp(x).clip(max=1 / TINY**0.5)
        return x - hazard, 1 - hazard

    def least_excess(self, x: Floats) -> Floats:
        bounds: Floats = np.exp(x).clip(TINY, 1) / 2
        return bounds


class LogExponentialCdf(Differentiable):
    """log(1 − e⁻ˣ), for x > 0."""

    called = "log(1 - exp(-x))"
    curvature, sign, monotonicity, domain = CONCAVE, NONPOSITIVE, (INCREASING,), (POSITIVE,)
    slopes, is_asymptotic = (np.inf, 0.0), True

    def value(self, x: Floats) -> Floats:
        return _log_of_one_less_exp(x)

    def derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        slope = 1 / np.expm1(x) + TINY
        return slope, -slope * (1 + slope)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """log(1 − e⁻ˣ) ≥ t exactly when eᵗ ≤ u and e⁻ˣ ≤ 1 − u for some u: two exponential cones."""
        bound, share = build.variable("t", x.shape), build.variable("u", x.shape)
        build.cone("exp_cone", bound, 1, share)
        build.cone("exp_cone", -x, 1, 1 - share)
        return bound

    def show(self, x: Text) -> Text:
        return Text(f"log(1 - exp(-{x.at(Level.POWER)}))")


class CoxLoss(Atom, name="cox_loss"):
    """The negative partial log-likelihood of a Cox model with the scores z. `event` is 1 or true where the time is
    that of an event, and 0 or false where it is censored. A row is at risk within its stratum, after its `start`."""

    strata: Floats | None = setting(default=None, kind="labels", by_name_only=True)
    start: Floats | None = setting(default=None, kind="vector", by_name_only=True)
    ties: str = setting(default="breslow", kind="text", choices=("breslow", "efron"), by_name_only=True)
    curvature, sign, monotonicity = CONVEX, NONNEGATIVE, (NEITHER,) * 3
    fixed, is_batched = (1, 2), False
    samples = (
        "cox_loss([0.5; -1; 2; 0], [3; 1; 3; 4], [1; 0; 1; 0])",
        'cox_loss([0.5; -1; 2; 0], [3; 1; 3; 4], [1; 1; 1; 0], start=[0; 0; 1; 2], ties="efron")',
    )

    def result_shape(self, z: Shape, time: Shape, event: Shape) -> Shape:
        axes = [shapes.require_vector(one, "cox_loss") for one in (z, time, event)]
        extra = {name: len(one) for name, one in (("strata", self.strata), ("starts", self.start)) if one is not None}
        sizes = dict(zip(("scores", "times", "events"), (axis.size for axis in axes), strict=True)) | extra
        if len(set(sizes.values())) > 1:
            raise CvxError(
                f"`cox_loss` needs as many {listing(sizes)}, not {listing(map('{:,}'.format, sizes.values()))}"
            )
        shapes.broadcast(*map(Shape, axes))
        if len(odd := np.setdiff1d(self._data(2), (0, 1))):
            hint = "compare it with the code of an event, as in `x == 2`"
            raise CvxError(f"`event` of `cox_loss` must be 0 or 1, but one is {odd[0]:g}", help=hint)
        times, strata = self._data(1), np.zeros(z.size) if self.strata is None else self.strata
        self.risk = RiskSets(
            times, self._data(2) == 1, strata.astype(np.intp), self.start, is_efron=self.ties == "efron"
        )
        return SCALAR

    def _data(self, at: int) -> Floats:
        known = self.args[at]
        assert isinstance(known, Constant)
        return known.array.ravel()

    def _at_risk(self, z: Expr) -> Reducible:
        scores, risk = entries_at(vec(z), self.risk.rows), self.risk
        return (
            NestedLogSumExps(scores, risk.counts, risk.continues)
            if risk.are_nested
            else OverlappingLogSumExps(scores, risk.sets)
        )

    def value(self, z: Floats, time: Floats, event: Floats) -> Floats:
        scores = z.reshape(len(z), self.args[0].shape.size)
        if not len(self.risk.events):
            return np.zeros((len(z), 1, 1))
        term = self._at_risk(self.args[0])
        return np.reshape([term.value(one[self.risk.rows]).item() - one @ event.ravel() for one in scores], (-1, 1, 1))

    def rule(self, build: Builder, z: Expr, time: Expr, event: Expr) -> Expr:
        """Each event costs the log-sum-exp of the scores at risk, less its own."""
        return self._at_risk(z) - Dot(event, z) if len(self.risk.events) else Dot(event, z)
