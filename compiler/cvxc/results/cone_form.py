"""This module lowers a whole problem to its cone program, and describes that for `cvxc check`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, listing
from cvxc.classes.integer.problem import TREE, IntegerProblem, method_for, structure_of
from cvxc.conic.backend.standard_form import ConeProgram, Lowering
from cvxc.conic.features import Features
from cvxc.conic.functions.cones import Exponential, Power, Rotated
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.plan import Plan
from cvxc.conic.program import Program
from cvxc.linalg.arrays import Ints
from cvxc.model.nodes.expression import Expr
from cvxc.pipeline.compile import Compiled


def lower(compiled: Compiled) -> ConeProgram:
    compiled.checked.problem_class.require_standard_form()
    return Lowering(as_exported(compiled)[0]).cone_program


def as_exported(compiled: Compiled) -> tuple[Program, Ints]:
    """The program for another solver, and its whole columns. Each switch needs bounds, since no big M is guessed."""
    if not isinstance(problem := compiled.checked.problem_class, IntegerProblem):
        problem.require_standard_form()
        return compiled.lowered.as_stated.program, np.empty(0, np.intp)
    structure = structure_of(compiled.lowered)
    if not (problem.is_relaxed or structure.is_bounded.all()):
        raise CvxError("another solver can take `nnz` or `or` only of bounded expressions", help="state bounds on them")
    return structure.linked(), structure.whole[: 0 if problem.is_relaxed else None]


def plan_in_words(compiled: Compiled) -> list[str]:
    """What a solve with the default options would try, in order."""
    if isinstance(problem := compiled.checked.problem_class, IntegerProblem) and not problem.is_relaxed:
        return [TREE if compiled.inputs.plain else method_for(structure_of(compiled.lowered))]
    plan = Plan.cheapest(Features(compiled.program))
    folded = [one.summary for one in compiled.lowered.epigraphs]
    return [*folded, *(replace(plan, stages=()) if compiled.inputs.plain else plan).lines()]


def describe(compiled: Compiled) -> dict[str, Any]:
    """Give the problem's class and size, and its names and shapes."""
    whole, checked = compiled.lowered.as_stated.program, compiled.checked
    conic = [block for block in whole.rows.blocks if block.function.has_cone_form]
    program = Lowering(whole.with_blocks(conic)).cone_program
    cones = [cone for cone, _ in program.cones if not cone.is_polyhedral]
    kinds = {
        "semidefinite" if isinstance(cone, Semidefinite) else "exponential cone" if isinstance(cone, Exponential)
        else "power cone" if isinstance(cone, Power) and not isinstance(cone, Rotated) else "second-order cone"
        for cone in cones
    }  # fmt: skip
    kind = checked.problem_class.name(listing(sorted(kinds)) or ("quadratic" if program.P.nnz else "linear"))
    remarks = " with smooth terms that have no cone form" * (not whole.rows.has_cone_form)
    remarks += " inside a monotone function" * bool(checked.problem_class.around and kind != "quasiconvex")
    parameters = {
        name: one.value
        for name, one in checked.symbols.items()
        if one.kind == "parameter" and isinstance(one.value, Expr)
    }
    return {
        "class": f"{kind} program{remarks}",
        "variables": {variable.name: list(variable.family or variable.shape.dims) for variable in checked.variables},
        "parameters": {name: list(value.family or value.shape.dims) for name, value in parameters.items()},
        "columns": len(program.q),
        "rows": len(program.b),
        "nonzeros": int(program.A.nnz + program.P.nnz),
    }
