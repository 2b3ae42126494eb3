"""`cvxc export` saves a model's cone program for other solvers."""

from __future__ import annotations

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cvxc.base.diagnostics import CvxError, counted
from cvxc.conic.backend.standard_form import ConeProgram, Lowering
from cvxc.conic.program import Program
from cvxc.data.streams import replace_atomically, suffix_of
from cvxc.exchange.export import cbf_lines
from cvxc.exchange.linear import linear_file
from cvxc.model.printing.entries import unknown_names
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.results.cone_form import as_exported

_TO_CBF = "write a .cbf file"


def export(compiled: Compiled, path: Path) -> str:
    """For CBF the model must be compiled plainly. Gives a report of what was written."""
    with guarded():
        whole, integers = as_exported(compiled)
        program = Lowering(whole).cone_program
    if not len(program.q):
        raise CvxError("the model has no variable, so there is no cone program to write")
    if (suffix := suffix_of(path)) == ".cbf":
        with guarded():
            comments = list(_comments(compiled))
        content = "".join(f"{line}\n" for line in cbf_lines(program, compiled.layout.sign, comments, integers)).encode()
    elif not all(cone.is_polyhedral for cone, _ in program.cones):
        raise CvxError(f"a {suffix} file holds only linear constraints and a quadratic objective", help=_TO_CBF)
    elif remark := " ".join(compiled.checked.problem_class.remarks_on_standard_form()):
        raise CvxError(f"a {suffix} file has no place for this remark: {remark}", help=_TO_CBF)
    else:
        comments, columns = [], unknown_names(compiled.lowered.as_stated.layout.columns)
        names = columns, _row_names(compiled, whole, program)
        content = linear_file(suffix, program, compiled.layout.sign, integers, names)
    with replace_atomically(path) as file:
        file.write(gzip.compress(content) if path.suffix.lower() == ".gz" else content)
    sizes = f"{counted(len(program.q), 'variable')}, {counted(len(program.b), 'row')}"
    return "\n".join([f"wrote {path}: {sizes}", *comments])


def _comments(compiled: Compiled) -> Iterator[str]:
    yield from compiled.checked.problem_class.remarks_on_standard_form()
    for variable in compiled.checked.variables:
        stand_in = compiled.checked.problem_class.stand_in(variable)
        first, count = compiled.layout.columns.starts[stand_in], stand_in.unknowns[0]
        if count:
            columns = f"variable {first}" if count == 1 else f"variables {first} to {first + count - 1}"
            yield f"{variable.name} is {columns}" + ", with its real parts first" * variable.is_complex


def _row_names(compiled: Compiled, whole: Program, program: ConeProgram) -> list[str]:
    """The terms' rows come first in the cone program, and the constraints' follow in their own order."""
    names, shift = [""] * len(program.b), len(program.b) - len(whole.rows)
    for _, one, _, rows in compiled.lowered.as_stated.layout.placed:
        for entry in np.flatnonzero(rows >= 0).tolist() if one.statement.label else ():
            names[shift + rows[entry]] = f"{one.statement.label} {one.place(entry).replace('entry ', '')}"
    return names
