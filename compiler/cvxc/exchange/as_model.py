"""A file of another solver's becomes a model and its data, and so meets the same stages and verifier as any other."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from math import isqrt
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import Source
from cvxc.data.guards import require_room
from cvxc.data.streams import decoded, opened, size_of, suffix_of
from cvxc.data.table import Table, from_python
from cvxc.exchange.cbf import read_cbf
from cvxc.exchange.linear import read_linear
from cvxc.exchange.problem import Cone, ConicProblem
from cvxc.exchange.sdpa import read_sdpa
from cvxc.linalg.arrays import Sparse

_READERS = {".cbf": read_cbf, ".dat-s": read_sdpa}
_MEMORY_FOR_A_BYTE = 20  # A line of six bytes becomes four numbers, in several copies.
_LINEAR = {"L=": "==", "L+": ">=", "L-": "<="}
# `Z` has one cone's members in each of its rows.
_CONSTRAINTS = {
    "Q": "(Z[:, 1], Z[:, 2:end]) in soc",
    "QR": "(2*Z[:, 1], Z[:, 2], Z[:, 3:end]) in rotated_soc",
    "EXP": "(Z[:, 3], Z[:, 2], Z[:, 1]) in exp_cone",
    "EXP*": "(Z[:, 3] - Z[:, 2], -Z[:, 3], Z[:, 1]) in exp_cone",
    "ONENORM": "norm1(Z[:, 2:end], dim=2) <= Z[:, 1]",
    "INFNORM": "norm_inf(Z[:, 2:end], dim=2) <= Z[:, 1]",
}


def read_as_model(path: Path) -> tuple[Source, dict[str, Table]]:
    if suffix_of(path) not in _READERS:
        return read_linear(path)
    with opened(path) as stream:
        require_room(str(path), _MEMORY_FOR_A_BYTE * size_of(stream))
        problem = _READERS[suffix_of(path)](decoded(stream, str(path))[0], str(path))
    data: dict[str, object] = {"c": problem.c}
    lines = [*_variables(problem)]
    if problem.integers:
        data["whole"] = np.unique(problem.integers) + 1
        lines += ["variable k(length(whole)) integer", "x[whole] == k"]
    z, offset = "z" if problem.sides else "x", f" + {problem.offset!r}" * bool(problem.offset)
    lines.append(f"{'maximize' if problem.maximize else 'minimize'} c'*{z}{offset}")
    for k, (cone, count, rows) in enumerate(_groups(problem), 1):
        data |= {f"A{k}": rows @ problem.A, f"b{k}": rows @ problem.b}
        lines += _constraint(cone, count, f"A{k}*{z} + b{k}", f"Z{k}")
    tables = {name: from_python(value, f"`{name}`") for name, value in data.items()}
    return Source("\n".join(lines), f"the model of {path}"), tables


def _variables(problem: ConicProblem) -> Iterator[str]:
    """A run of matrices of one side is a family, which is named after its first."""
    parts, first = ["x"] * bool(problem.scalars), 1
    if problem.scalars:
        yield f"variable x({problem.scalars})"
    for side, run in groupby(problem.sides):
        count, name = len(list(run)), f"X{first}"
        yield f"variable {name}({f'{count}, ' * (count > 1)}{side}, {side}) psd"
        parts.append(f"[vec({name}[k]) for k in 1:{count}]" if count > 1 else f"vec({name})")
        first += count
    if problem.sides:
        yield f"z = [{'; '.join(parts)}]"


def _groups(problem: ConicProblem) -> Iterator[tuple[Cone, int, Sparse]]:
    """Each distinct cone, how often it occurs, and the map from all rows to its own. A file may have a million."""
    starts, total = dict[Cone, list[int]](), 0
    for cone in problem.cones:
        if cone.kind in _LINEAR or _is_orthant(cone):
            starts.setdefault(Cone(cone.kind if cone.kind in _LINEAR else "L+", 1), []).extend(
                range(total, total + cone.size)
            )
        elif cone.kind != "F":
            starts.setdefault(cone, []).append(total)
        total += cone.size
    for cone, firsts in starts.items():
        if len(rows := np.add.outer(firsts, np.arange(cone.size)).ravel()):
            picked = sp.csr_array((np.ones(len(rows)), rows, np.arange(len(rows) + 1)), (len(rows), total))
            plain, mixing = _plain(cone)
            yield plain, len(firsts), sp.kron(sp.eye_array(len(firsts)), mixing, "csr") @ picked


def _is_orthant(cone: Cone) -> bool:
    """Whether the cone has only the members that must be nonnegative."""
    return cone.kind != "F" and cone.size == (len(cone.weights) or 1 + (cone.kind == "QR"))


def _plain(cone: Cone) -> tuple[Cone, Sparse]:
    """A cone that the language has, and the map from these members to its own."""
    if cone.kind == "SVECPSD":  # The vector holds the lower triangle by columns, times √2 off the diagonal.
        side = isqrt(2 * cone.size)
        (j, i), numbers = np.triu_indices(side), np.empty((side, side), int)
        numbers[i, j] = numbers[j, i] = np.arange(cone.size)
        factors = np.where(np.eye(side, dtype=bool), 1, np.sqrt(0.5)).ravel()
        return Cone("PSD", side**2), sp.csr_array((factors, numbers.ravel(), np.arange(side**2 + 1)))
    factors = np.ones(cone.size)
    weights = (1 / (cone.size - 1),) * (cone.size - 1) if cone.kind.startswith("GMEANABS") else cone.weights
    if weights and cone.kind.endswith("*"):
        factors[: len(weights)] /= weights
    return Cone("POW", cone.size, weights) if weights else cone, sp.diags_array(factors)


def _constraint(cone: Cone, count: int, rows: str, name: str) -> list[str]:
    if cone.kind in _LINEAR:
        return [f"{rows} {_LINEAR[cone.kind]} 0"]
    if cone.kind == "PSD":
        form = f"reshape(Z[k, :], {isqrt(cone.size)}, {isqrt(cone.size)}) >> 0 for k in 1:{count}"
    elif cone.kind == "POW":
        heads, weights = len(cone.weights), "; ".join(map(str, cone.weights))
        form = f"(Z[k, 1:{heads}], Z[k, {heads + 1}:end]) in power_cone([{weights}]) for k in 1:{count}"
    else:
        form = _CONSTRAINTS[cone.kind]
    return [f"{name} = reshape({rows}, {cone.size}, {count})'", form.replace("Z", name)]
