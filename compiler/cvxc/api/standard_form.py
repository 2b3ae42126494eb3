"""`StandardForm` gives a problem to other tools, as the matrices of its cone program."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxc.conic.functions.cones import ConeRecord
from cvxc.linalg.arrays import Floats, Ints, Sparse
from cvxc.pipeline.compile import Compiled
from cvxc.results.cone_form import lower
from cvxc.results.values import NamedArray


@dataclass(frozen=True, eq=False)
class StandardForm:
    """Minimise ½x'Px + q'x + offset with b − Ax in the cones. The model's objective is `sign` times that."""

    P: Sparse
    q: Floats
    A: Sparse
    b: Floats
    cones: list[ConeRecord]
    offset: float
    sign: int
    variables: dict[str, Ints]  # Each has its entries' columns in its own shape, with -1 for one that is always zero.
    labels: dict[str, Ints]  # Each labelled constraint has these rows.


def standard_form(compiled: Compiled) -> StandardForm:
    unpacked, stated = lower(compiled), compiled.lowered.as_stated
    layout = stated.layout
    program = unpacked.mapped(unpacked.packing())
    np.negative(program.A.data, out=program.A.data)
    variables, labels = dict[str, Ints](), dict[str, list[Ints]]()
    for variable in map(compiled.checked.problem_class.stand_in, compiled.checked.variables):
        (count, picks), start = variable.unknowns, layout.columns.starts[variable]
        numbers = np.arange(start, start + count) if picks is None else np.where(picks < 0, -1, picks + start)
        parts = {variable.name: numbers}
        if variable.is_complex:  # Below the diagonal of a Hermitian matrix, an imaginary part is its column negated.
            picks = variable.imaginary_unknowns[0]
            parts = {
                f"real({variable.name})": numbers,
                f"imag({variable.name})": np.where(picks < 0, -1, picks + start),
            }
        variables |= {name: NamedArray.of_variable(variable, own).values for name, own in parts.items()}
    # Constraints follow the terms in both programs, and keep their rows.
    moved = len(program.b) - len(stated.program.rows)
    for placed in layout.placed:
        if label := placed.constraint.statement.label:
            labels.setdefault(label, []).append(placed.rows[placed.rows >= 0] + moved)
    rows = {label: np.concatenate(parts) for label, parts in labels.items()}
    return StandardForm(
        program.P, program.q, program.A, program.b, program.records(), program.offset, layout.sign, variables, rows
    )
