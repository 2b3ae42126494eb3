"""`cvxc export` saves a model's cone program for other solvers."""

from __future__ import annotations

import gzip
from collections.abc import Iterator
from pathlib import Path

from cvxc.base.diagnostics import CvxError, counted
from cvxc.data.streams import replace_atomically
from cvxc.exchange.export import cbf_lines
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.results.cone_form import lower


def export(compiled: Compiled, path: Path) -> str:
    """The model must be compiled plainly. Gives a report of what was written."""
    with guarded():
        program, comments = lower(compiled), list(_comments(compiled))
    if not len(program.q):
        raise CvxError("the model has no variable, so there is no cone program to write")
    content = "".join(f"{line}\n" for line in cbf_lines(program, compiled.layout.sign, comments)).encode()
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
            yield f"{variable.name} is {columns}"
