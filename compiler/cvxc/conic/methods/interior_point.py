"""The whole cone program goes to Clarabel's interior-point method, again and again in other units if need be."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from cvxc.conic.backend.attempts import FIRST, HASTY, HASTY_ON_CONES, RETRIES, WITH_CURVATURE, Attempt, Iterate, attempt
from cvxc.conic.backend.clarabel import Claim, TooLarge
from cvxc.conic.methods.polish import polish
from cvxc.conic.methods.settle import settled
from cvxc.conic.program import Program
from cvxc.conic.proposals import Proposal, Signs
from cvxc.conic.run import LimitReached, Run

_HASTY_VERSIONS = 4  # A point that needs more rounds of polishing is better found again with care.


class InteriorPoint:
    """The attempts at one program. Each takes its units from the iterate of the one before."""

    def __init__(self, program: Program, run: Run) -> None:
        self.program, self.run = program, run
        self._last: Iterate | None = None

    def hasty_attempt(self) -> Iterator[Proposal]:
        """Only a point that Clarabel calls solved is worth polishing, and the next attempt owes this one nothing."""
        self.run.step("attempts")
        how = HASTY_ON_CONES if self.program.rows.is_conic.any() else HASTY
        if (iterate := attempt(self.program, self.run, how)) is None:
            return
        if iterate.result.claim is Claim.SOLVED:
            yield from islice(polish(self.program, iterate, self.run), _HASTY_VERSIONS)
        elif iterate.result.claim is Claim.LIMIT:
            yield iterate.point()
            raise LimitReached
        else:
            yield from (iterate.farkas(), iterate.ray())

    def first_attempt(self) -> Iterator[Proposal]:
        yield from self._attempt(FIRST)
        if self._last and self._last.result.claim is Claim.INFEASIBLE and self.program.rows.is_conic.any():
            yield from self._farkas_by_signs()

    def retries(self) -> Iterator[Iterator[Proposal]]:
        is_curved = self._last is not None and self._last.lowering.cone_program.P.diagonal().all()
        return map(self._retry, (WITH_CURVATURE, *RETRIES) if is_curved else RETRIES)

    def _retry(self, how: Attempt) -> Iterator[Proposal]:
        with suppress(TooLarge):  # Only this attempt does without chordal decomposition.
            yield from self._attempt(how)

    def _attempt(self, how: Attempt) -> Iterator[Proposal]:
        program, run = self.program, self.run
        run.step("attempts")
        if (iterate := attempt(program, run, how, self._last)) is None:
            return
        self._last = iterate
        if iterate.result.has_point:
            try:
                yield from polish(program, iterate, run)
            except LimitReached:
                yield iterate.point()
                raise
        yield from settled(program, iterate.farkas(), run)
        yield from settled(program, iterate.ray(), run)
        if iterate.result.claim is Claim.LIMIT:
            raise LimitReached

    def _farkas_by_signs(self) -> Iterator[Proposal]:
        """Each cone is relaxed to the signs that it implies, since a certificate on a cone's edge comes out rough.

        That of `xexp(x) <= -1` does.
        """
        signs = Signs(self.program)
        iterate = attempt(signs.program, self.run)
        if iterate and iterate.result.claim is Claim.INFEASIBLE:
            yield from settled(self.program, signs.postsolve(iterate.farkas()), self.run)
