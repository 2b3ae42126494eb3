"""The call to Clarabel, made so that nothing it does can take the process down."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import clarabel
import numpy as np

from cvxc.base.diagnostics import CvxError, did_you_mean
from cvxc.base.memory import gigabytes
from cvxc.conic.backend import memory
from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.cones import ConeRecord, Semidefinite
from cvxc.conic.run import OutOfTime, Run
from cvxc.linalg.arrays import Array, Sparse

_SETTINGS = {
    "max_threads": 1,  # its thread pool outlives the solve, and hangs a forked child
    "presolve_enable": False,  # together with decomposition it gives wrong answers
    "chordal_decomposition_merge_method": "none",  # the default hangs or panics on valid input
    "tol_infeas_abs": 1e-12,
    "tol_infeas_rel": 1e-12,
}
_INFINITY = 1e20  # what Clarabel takes for it
_QUICK = 20_000  # entries of a program that is solved before anyone would press Ctrl-C
_GRACE = 0.25  # seconds past the deadline in which the solver may still hand over its last iterate


class Result(NamedTuple):
    status: str
    x: Array
    s: Array
    z: Array


class TooLarge(CvxError):
    pass


def check_settings(settings: Mapping[str, Any]) -> None:
    _settings(settings)


def _settings(values: Mapping[str, Any]) -> Any:
    settings = clarabel.DefaultSettings()
    for name, value in values.items():
        try:
            setattr(settings, name, value)
        except AttributeError:
            raise CvxError(f"Clarabel has no setting `{name}`", help=did_you_mean(str(name), dir(settings))) from None
        except (TypeError, OverflowError):
            raise CvxError(f"Clarabel's setting `{name}` cannot be {value!r}") from None
    return settings


def call(program: ConeProgram, changes: Mapping[str, Any], run: Run) -> Result | None:
    """Clarabel's last iterate, or None if it panicked or could not be given these numbers."""
    run.step("cone programs")
    accuracy = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), min(1e-9, max(1e-14, 1e-4 * run.tolerance)))
    limits = {"verbose": run.verbose, "time_limit": run.time_left}
    settings = _settings({**_SETTINGS, **accuracy, **limits, **changes, **run.settings})
    if short := memory.shortfall(program, settings.chordal_decomposition_enable):
        needed, free = map(gigabytes, short)
        raise TooLarge(
            f"the semidefinite constraints need about {needed}, over the limit of the {free} of memory that is free"
        )
    packing = program.packing()
    packed = program.mapped(packing)
    if not all(np.abs(part).max(initial=0) < _INFINITY for part in (packed.P.data, packed.q, packed.A.data, packed.b)):
        return None
    if semidefinite := any(isinstance(cone, Semidefinite) for cone, _ in program.cones):
        clarabel.force_load_blas_lapack()  # Ctrl-C during its own lazy import would poison every later solve
    stop, outcome = threading.Event(), list[Any]()

    def at_each_iteration(info: Any) -> bool:
        if run.listener and not run.verbose:
            run.listener(f"iteration: {info.iterations}")
        return stop.is_set()

    def solve() -> None:
        try:
            # Clarabel has Ax + s = b.
            A = _columns(packed.A, -packed.A.data)
            cones = [cone for record in packed.records() for cone in _cones(record)]
            solver = clarabel.DefaultSolver(
                _columns(packed.P, packed.P.data), memoryview(packed.q), A, memoryview(packed.b), cones, settings
            )
            if not is_quick:
                solver.set_termination_callback(at_each_iteration)
            outcome.append(solver.solve())
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # it derives from BaseException, and is not exported
                outcome.append(error)

    is_quick = packed.A.nnz + packed.P.nnz < (_QUICK // 50 if semidefinite else _QUICK) and len(packed.b) < _QUICK // 10
    if is_quick:
        solve()
    else:
        _in_thread(solve, stop, run)
    if not outcome:
        return None
    if isinstance(solution := outcome[0], BaseException):
        raise CvxError(f"Clarabel refused its settings: {solution}") if type(solution) is Exception else solution
    run.counts["iterations"] += solution.iterations
    x, s, z = np.array(solution.x), np.array(solution.s), np.array(solution.z)
    if packing is not None:  # its rows are orthogonal, so its inverse is its transpose, scaled
        s, z = packing.T @ (s / (packing**2).sum(axis=1)), packing.T @ z
    return Result(str(solution.status), x, s, z)


def _in_thread(work: Any, stop: threading.Event, run: Run) -> None:
    """The solver cannot be interrupted within an iteration, so it is left to stop by itself when we give up on it."""
    done = threading.Event()

    def work_and_tell() -> None:
        try:
            work()
        finally:
            done.set()

    threading.Thread(target=work_and_tell, name="clarabel").start()
    try:
        while not done.wait(0.05):
            if run.time_left < -_GRACE:
                raise OutOfTime
    finally:
        stop.set()


def _columns(matrix: Sparse, data: Array) -> Any:
    """Clarabel copies entry by entry, which is twice as fast from a memoryview."""
    parts = {"data": memoryview(data), "indices": memoryview(matrix.indices), "indptr": memoryview(matrix.indptr)}
    return SimpleNamespace(shape=matrix.shape, has_canonical_format=bool(matrix.has_canonical_format), **parts)


def _cones(record: ConeRecord) -> list[Any]:
    kind, rows, count, exponents = record
    if kind == "power":
        # Clarabel panics unless the exponents, added in order, come to exactly one.
        last = 1 - float(np.cumsum(exponents)[-2])
        cone = (
            clarabel.PowerConeT(exponents[0])
            if rows == 3
            else clarabel.GenPowerConeT([*exponents[:-1], last], rows - len(exponents))
        )
    elif kind == "psd":
        cone = clarabel.PSDTriangleConeT(Semidefinite(rows).side)
    elif kind == "exp":
        cone = clarabel.ExponentialConeT()
    else:
        cone = {"zero": clarabel.ZeroConeT, "nonnegative": clarabel.NonnegativeConeT, "soc": clarabel.SecondOrderConeT}[
            kind
        ](rows)
    return [cone] * count
