"""The whole cone program goes to Clarabel's interior-point method, again and again in other units if need be."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from cvxc.conic.backend.attempts import AT_THE_POINT, FIRST, Attempt, Iterate, attempt
from cvxc.conic.backend.clarabel import (
    LESS_REGULARISED,
    LIGHTLY_REFINED,
    MORE_REGULARISED,
    ROUGHLY,
    TO_THE_END,
    UNDECOMPOSED,
    UNREFINED,
    UNREGULARISED,
    Claim,
    TooLarge,
)
from cvxc.conic.features import Features, Method
from cvxc.conic.methods.polish import polish
from cvxc.conic.proposals import Point, Proposal, Signs
from cvxc.conic.refinement import refined
from cvxc.conic.run import LimitReached, Run

_QUICK_VERSIONS = 4  # A point that needs more rounds of polishing is better found again with care.
_WORTH_HURRYING, _TOO_LONG_TO_REPEAT = 0.005, 1.0  # These are seconds. A quicker solve is nearly all set-up.


def _can_skip_refinement(features: Features) -> bool:
    """Clarabel's iterative refinement is a fair share of a short solve, which is cheap to repeat if it goes wrong."""
    return _WORTH_HURRYING < features.cone_seconds < _TOO_LONG_TO_REPEAT and not features.has_many_cones


def _is_curved(features: Features) -> bool:
    """Curvature in every column keeps the linear systems regular."""
    program = features.program
    return bool((program.is_curved | (program.P is not None and program.P.diagonal() > 0)).all())


# Each attempt stands with the programs that get it. Related programs are tried between the two tables.
_Table = Sequence[tuple[Attempt, Callable[[Features], bool] | None]]
_OPENINGS: _Table = (
    (Attempt("best", UNREFINED, _QUICK_VERSIONS), lambda one: _can_skip_refinement(one) and not one.has_cones),
    (
        Attempt("best", UNREFINED | LIGHTLY_REFINED, _QUICK_VERSIONS),
        lambda one: _can_skip_refinement(one) and one.has_cones,
    ),
    (FIRST, None),
)
_RETRIES: _Table = (
    (Attempt("none", TO_THE_END | UNREGULARISED), _is_curved),
    (AT_THE_POINT, None),  # A precision matrix in units from 1e-8 to 1e8 needs this.
    (Attempt("point", TO_THE_END | UNDECOMPOSED | MORE_REGULARISED), None),  # So does one small cone program in six.
    (Attempt("point", TO_THE_END | UNDECOMPOSED | LESS_REGULARISED), None),
    (Attempt("other", TO_THE_END), None),  # The first choice of units may have been wrong.
    (Attempt("none", TO_THE_END | UNDECOMPOSED | LESS_REGULARISED), None),  # An A-optimal design in raw units needs it.
)
# The small programs of another method have cheaper ways out, so they get few attempts. Rough ones only price columns.
ROUGH, AFTER_A_FAILED_STEP = Attempt("best", ROUGHLY), (Attempt("none", MORE_REGULARISED), AT_THE_POINT)


class InteriorPoint:
    """The attempts at one program. Each may take its units from the iterate of the one before."""

    def __init__(self, features: Features, run: Run) -> None:
        self.features, self.program, self.run = features, features.program, run
        self._last: Iterate | None = None

    def openings(self, *, optimize: bool = True) -> Iterator[Proposal]:
        for how in self._chosen(_OPENINGS) if optimize else [FIRST]:
            yield from self._attempt(how)
        if self._last and self._last.result.claim is Claim.INFEASIBLE and self.features.has_cones:
            yield from self._farkas_by_signs()

    def retries(self) -> Iterator[Iterator[Proposal]]:
        return map(self._retry, self._chosen(_RETRIES))

    def _chosen(self, table: _Table) -> Iterator[Attempt]:
        return (how for how, applies in table if applies is None or applies(self.features))

    def _retry(self, how: Attempt) -> Iterator[Proposal]:
        with suppress(TooLarge):  # Only this attempt does without chordal decomposition.
            yield from self._attempt(how)

    def _attempt(self, how: Attempt) -> Iterator[Proposal]:
        program, run = self.program, self.run
        run.budget.spend(self.features.cone_seconds)
        run.step("attempts")
        if (iterate := attempt(program, run, how, self._last)) is None:
            return
        self._last = iterate
        if iterate.result.has_point:
            try:
                yield from islice(polish(program, iterate, run), how.versions)
            except LimitReached:
                yield iterate.point()
                raise
        for proposal in iterate.farkas(), iterate.ray():  # An optimum's vectors are not worth refining into a proof.
            yield from [proposal] if iterate.result.claim is Claim.SOLVED else refined(program, proposal, run)
        if iterate.result.claim is Claim.LIMIT:
            raise LimitReached

    def _farkas_by_signs(self) -> Iterator[Proposal]:
        """Each cone is relaxed to the signs that it implies, since a certificate on a cone's edge comes out rough.

        The certificate of `xexp(x) <= -1` lies there.
        """
        signs = Signs(self.program)
        iterate = attempt(signs.program, self.run)
        if iterate and iterate.result.claim is Claim.INFEASIBLE:
            yield from refined(self.program, signs.postsolve(iterate.farkas()), self.run)


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    attempts = InteriorPoint(features, run)
    return chain(attempts.openings(), chain.from_iterable(attempts.retries()))


INTERIOR_POINT = Method(
    "Clarabel's interior-point method",
    lambda features: features.cone_seconds if features.program.rows.has_cone_form else None,
    _propose,
)
