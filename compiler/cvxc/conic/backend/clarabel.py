"""The one call to Clarabel, with its settings and statuses, made so that nothing it does takes the process down."""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import clarabel
import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError, did_you_mean
from cvxc.base.memory import available, gigabytes
from cvxc.conic.backend import memory, pattern
from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.background import in_process, in_thread
from cvxc.conic.functions.cones import Cone, ConeRecord, Power, SecondOrder
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.run import Run
from cvxc.conic.workspace import Workspace
from cvxc.linalg.arrays import EPSILON, Floats, Ints, Sparse

Settings = Mapping[str, Any]
_Outcome = tuple[str, int, Floats, Floats, Floats]  # These are the status, the iterations, and x, s and z.


def _accuracy(level: float) -> dict[str, Any]:
    return dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), level)


_ALWAYS = {
    "max_threads": 1,  # Clarabel's thread pool outlives the solve, and hangs a forked child.
    "presolve_enable": False,  # Together with chordal decomposition it gives wrong answers.
    "chordal_decomposition_merge_method": "none",  # The default hangs or panics on valid input.
    "tol_infeas_abs": 1e-12,  # At the default, `minimize x^2; x >= 1e8` is called infeasible.
    "tol_infeas_rel": 1e-12,
    # An iteration can shrink the barrier's weight a hundredfold. Once that underflows, an eigenvalue routine panics.
    "max_iter": 140,
}
# These presets combine with `|`.
TO_THE_END = _accuracy(1e-13)  # Clarabel goes on until it stalls.
ROUGHLY = {"iterative_refinement_enable": False, **_accuracy(1e-4)}  # This is enough to price columns.
# Polishing redoes the last digits anyway. Where refinement matters, the iterations soon run past the usual number.
UNREFINED = {"iterative_refinement_enable": False, "max_iter": 50, **_accuracy(1e-9)}
# Without any refinement, six of fourteen textbook models on curved cones needed a further attempt. With this, two did.
LIGHTLY_REFINED = {
    "iterative_refinement_enable": True,
    "iterative_refinement_reltol": 1e-8,
    "iterative_refinement_abstol": 1e-9,
}
UNDECOMPOSED = {"chordal_decomposition_enable": False}  # Decomposed, SDPLIB's control1 is "solved" 1.5% wrong.
LESS_REGULARISED = {"static_regularization_constant": 1e-12}  # Otherwise Maros and Mészáros's YAO is 54% wrong.
MORE_REGULARISED = {"static_regularization_constant": 1e-7}  # Dense LPs stall without this.
# Least squares under ten thousand constraints on differences has weak directions that any regularisation hides.
UNREGULARISED = {"static_regularization_enable": False, "dynamic_regularization_enable": False}

_PARTS = ("indptr", "indices", "data")
_INFINITY = 1e20  # Clarabel takes this for infinity.
# A program within these sizes is solved in under a second, so it needs no thread to hear Ctrl-C. A semidefinite cone's
# cost grows as the square of its entries.
_QUICK_ENTRIES, _QUICK_SEMIDEFINITE_ENTRIES, _QUICK_ROWS = 20_000, 400, 2000


class Claim(Enum):
    """What Clarabel says of its last iterate."""

    SOLVED = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()
    LIMIT = auto()  # The time is up, or the user's limit on iterations is.
    STALLED = auto()


class Result(NamedTuple):
    claim: Claim
    x: Floats
    s: Floats
    z: Floats

    @property
    def has_point(self) -> bool:
        return self.claim not in (Claim.INFEASIBLE, Claim.UNBOUNDED)


class TooLarge(CvxError):
    pass


def check_settings(settings: Settings) -> None:
    _settings(settings)


def _settings(values: Settings) -> Any:
    settings = clarabel.DefaultSettings()
    for name, value in values.items():
        try:
            setattr(settings, name, value)
        except AttributeError:
            raise CvxError(f"Clarabel has no setting `{name}`", help=did_you_mean(str(name), dir(settings))) from None
        except (TypeError, OverflowError):
            raise CvxError(f"Clarabel's setting `{name}` cannot be {value!r}") from None
    return settings


def call(program: ConeProgram, changes: Settings, run: Run) -> Result | None:
    """Clarabel's last iterate, or None if it panicked or could not work with these numbers."""
    run.step("cone programs")
    # Clarabel aims four digits past the verifier, within what it can usually reach.
    accuracy = _accuracy(min(1e-9, max(1e-14, 1e-4 * run.tolerance)))
    by_pattern: Settings = {} if pattern.is_worth_decomposing(program) else UNDECOMPOSED
    by_pattern = {**by_pattern, "direct_solve_method": "qdldl"} if pattern.is_a_flat_mesh(program) else by_pattern
    settings = {
        **_ALWAYS,
        **accuracy,
        **by_pattern,
        "verbose": run.verbose,
        "time_limit": run.time_left,
        **changes,
        **run.settings,
    }
    if short := memory.shortfall(program, settings.get("chordal_decomposition_enable", True)):
        needed, free = map(gigabytes, short)
        raise TooLarge(
            f"the semidefinite constraints need about {needed}, over the limit of the {free} of memory that is free"
        )
    packing = program.packing()
    packed, places = _with_short_power_cones(program.mapped(packing))
    if not all(np.abs(part).max(initial=0) < _INFINITY for part in (packed.P.data, packed.q, packed.A.data, packed.b)):
        return None
    if (outcome := _solve_safely(packed, settings, run)) is None:
        return None
    status, iterations, x, s, z = outcome
    x, s, z = x[: len(program.q)], s[places], z[places]
    run.log.count("iterations", iterations)
    if packing is not None:  # The packing's rows are orthogonal, so its inverse is its transpose, scaled.
        s, z = packing.T @ (s / (packing**2).sum(axis=1)), packing.T @ z
    is_finite = all(np.isfinite(part).all() for part in (x, s, z))
    return Result(_claim(status, run), x, s, z) if is_finite else None


def _is_long_power(cone: Cone) -> bool:
    return isinstance(cone, Power) and cone.kind == "power" and (len(cone.exponents), cone.dimension) != (2, 3)


def _with_short_power_cones(program: ConeProgram) -> tuple[ConeProgram, Ints | slice]:
    """An equivalent program whose power cones have three rows, and the places of the given rows in it.

    Clarabel's generalised power cone panics near its boundary. Rust prints a panic straight to the standard error of
    the whole process, which cannot be redirected for one thread alone.
    """
    if not any(_is_long_power(cone) for cone, _ in program.cones):
        return program, slice(None)
    height = len(program.b)
    fresh, picks, cones = itertools.count(height), list[int](), list[tuple[Cone, int]]()
    for cone, rows in program.parts():
        if not _is_long_power(cone):
            picks += range(rows.start, rows.stop)
            cones.append((cone, rows.stop - rows.start))
            continue
        assert isinstance(cone, Power)
        for start in range(rows.start, rows.stop, cone.dimension):
            bases = deque(enumerate(cone.exponents, start))
            tail = range(start + len(bases), start + cone.dimension)
            while len(bases) > 1:  # A new variable below the weighted mean of two bases takes their place.
                (first, a), (second, b) = bases.popleft(), bases.popleft()
                bases.append((mean := next(fresh), a + b))
                picks += first, second, mean
                cones.append((Power(3, (a / (a + b), b / (a + b))), 3))
            picks += bases[0][0], *tail
            cones.append((SecondOrder(1 + len(tail)), 1 + len(tail)))
    added = next(fresh) - height
    A = sp.block_diag([program.A, sp.eye_array(added)], format="csr")[picks].tocsc()
    P = sp.block_diag([program.P, sp.csc_array((added, added))], format="csc")
    q, constants = np.pad(program.q, (0, added)), np.pad(program.b, (0, added))[picks]
    return ConeProgram(P, q, A, constants, cones, program.offset), np.argsort(picks)[:height]


def _solve_safely(program: ConeProgram, settings: Settings, run: Run) -> _Outcome | None:
    if semidefinite := any(isinstance(cone, Semidefinite) for cone, _ in program.cones):
        clarabel.force_load_blas_lapack()  # Ctrl-C during its own lazy import would poison every later solve.
    most_entries = _QUICK_SEMIDEFINITE_ENTRIES if semidefinite else _QUICK_ENTRIES
    if program.A.nnz + program.P.nnz < most_entries and len(program.b) < _QUICK_ROWS:
        return _solve(program, settings, run.workspace)
    if not memory.surely_fits(program):
        try:
            return in_process(_solve, (program, {**settings, "verbose": False}, Workspace()), run)
        except MemoryError:
            free = gigabytes(available())
            raise TooLarge(f"the cone program needs more than the {free} of memory that is free") from None
    stop = threading.Event()  # A large solver is not kept, since it would go on holding all its memory.

    def at_each_iteration(info: Any) -> bool:
        if run.log.listener and not run.verbose:
            run.log.listener(f"iteration: {info.iterations}")
        return stop.is_set()

    try:
        return in_thread(partial(_solve, program, settings, Workspace(), at_each_iteration), run)
    finally:
        stop.set()


class KeptSolver(NamedTuple):
    """Clarabel's solver keeps its scaling and its ordering when it is given new vectors."""

    solver: Any
    program: ConeProgram
    settings: Settings

    def serves(self, program: ConeProgram, settings: Settings) -> bool:
        old = self.program
        pairs = (
            (getattr(a, part), getattr(b, part)) for a, b in ((old.A, program.A), (old.P, program.P)) for part in _PARTS
        )
        is_alike = old.cones == program.cones and self.settings == {
            **settings,
            "time_limit": self.settings["time_limit"],
        }
        return is_alike and all(np.array_equal(*pair) for pair in pairs) and self.solver.is_data_update_allowed()


def _solve(
    program: ConeProgram, settings: Settings, workspace: Workspace, callback: Callable[[Any], bool] | None = None
) -> _Outcome | None:
    kept, workspace.solver, values = workspace.solver, None, _settings(settings)  # A panic would spoil the kept one.
    try:
        if kept and kept.serves(program, settings):
            solver = kept.solver
            solver.update(q=program.q.data, b=program.b.data, settings=values)
        else:
            P, A = _columns(program.P, program.P.data), _columns(program.A, -program.A.data)  # Clarabel has Ax + s = b.
            cones = [cone for record in program.records() for cone in _cones(record)]
            solver = clarabel.DefaultSolver(P, program.q.data, A, program.b.data, cones, values)
        if callback:
            solver.set_termination_callback(callback)
        found = solver.solve()
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # A panic derives from BaseException, and is not exported.
            return None
        if type(error) is Exception:
            raise CvxError(f"Clarabel refused its settings: {error}") from None
        raise
    workspace.solver = KeptSolver(solver, program, settings)
    return str(found.status), found.iterations, np.array(found.x), np.array(found.s), np.array(found.z)


def _claim(status: str, run: Run) -> Claim:
    if status == "MaxTime" or (status == "MaxIterations" and "max_iter" in run.settings):
        return Claim.LIMIT
    claims = {"Solved": Claim.SOLVED, "PrimalInfeasible": Claim.INFEASIBLE, "DualInfeasible": Claim.UNBOUNDED}
    return claims.get(status.removeprefix("Almost"), Claim.STALLED)


def _columns(matrix: Sparse, data: Floats) -> Any:
    """Clarabel copies entry by entry, which is twice as fast from a memoryview."""
    parts = {"data": data.data, "indices": memoryview(matrix.indices), "indptr": memoryview(matrix.indptr)}
    return SimpleNamespace(shape=matrix.shape, has_canonical_format=bool(matrix.has_canonical_format), **parts)


def _cones(record: ConeRecord) -> list[Any]:
    kind, rows, count, exponents = record
    if kind == "power":
        cone = clarabel.PowerConeT(min(max(exponents[0], EPSILON), 1 - EPSILON))  # Clarabel stalls at 0 and 1.
    elif kind == "psd":
        cone = clarabel.PSDTriangleConeT(Semidefinite(rows).side)
    elif kind == "exp":
        cone = clarabel.ExponentialConeT()
    else:
        kinds = {"zero": clarabel.ZeroConeT, "nonnegative": clarabel.NonnegativeConeT, "soc": clarabel.SecondOrderConeT}
        cone = kinds[kind](rows)
    return [cone] * count
