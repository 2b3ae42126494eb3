"""The cell magic `%%cvx` solves its cell as a model, with the notebook's variables as data."""

from __future__ import annotations

import inspect
import keyword
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from cvxc.api.problem import Problem
from cvxc.api.solution import Solution
from cvxc.base.diagnostics import CvxError, Source, error_from, listing, printable
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.pipeline.diagnose import all_errors
from cvxc.pipeline.inputs import Inputs, read_data, text_source
from cvxc.report.cell_outputs import model_outputs, publish
from cvxc.semantics.scope.names import resolve_names
from cvxc.syntax import tree
from cvxc.syntax.recovery import parse_all


class ModelError(Exception):
    """It stops the notebook as any error does, but IPython shows these lines in place of a traceback."""

    def _render_traceback_(self) -> list[str]:
        return str(self).split("\n")


def register(shell: Any) -> None:
    def cvx(line: str, cell: str) -> Solution:
        """Solve the cell as a .cvx model, with the notebook's variables as its data.

        `%%cvx fit` also stores the solution as `fit`. A Python keyword such as `lambda` is found as `lambda_`.
        """
        is_terminal = not hasattr(shell, "kernel")
        try:
            solution = _solve_cell(line.strip(), cell, shell.user_ns, typesets=not is_terminal)
        except CvxError as error:
            raise ModelError(str(error)) from None
        if is_terminal:  # A terminal does not show the HTML, which has them.
            print(*(f"warning: {printable(one)}\n" for one in solution.warnings), sep="", end="")
        return solution

    shell.register_magic_function(cvx, "cell")


def _solve_cell(target: str, cell: str, namespace: dict[str, Any], *, typesets: bool) -> Solution:
    if target and (not target.isidentifier() or keyword.iskeyword(target)):
        raise CvxError(f"`%%cvx` takes one name, for the solution, not `{target}`", help="write `%%cvx fit`")
    plain = text_source("\n" + cell)  # The cell's first line is the magic's own.
    source = Source(plain.text, "<cell>", plain.folder)
    with guarded():
        taken = _variables_for(parse_all(source, lambda error: None), namespace)
    if taken:
        print(f"from the notebook: {listing(taken.values(), most=20)}")
    inputs = Inputs(source, read_data({name: namespace[own] for name, own in taken.items()}))
    try:
        compiled = Compiled(inputs)
    except CvxError as first:
        raise ModelError("\n\n".join(str(error_from(one)) for one in all_errors(inputs, first))) from None
    problem = Problem(compiled)
    if typesets:
        publish(model_outputs(compiled, repr(problem)))
    with warnings.catch_warnings(action="ignore"):  # The solution shows them itself.
        solution = problem.solve()
    if target:
        namespace[target] = solution
    return solution


def _variables_for(statements: Sequence[tree.Node], namespace: Mapping[str, Any]) -> dict[str, str]:
    """Python's name for each parameter that it has. A size such as `n` in `X(m, n)` is the data's own."""
    names = resolve_names(statements, (), lambda error: None)
    declared = [name for name, statement in names.defined.items() if tree.declares(statement, "parameter")]
    in_broken = {word.span for one in statements if isinstance(one, tree.Broken) for word in one.children}
    undeclared = [name for name in names.unknown if names.used[name].span not in in_broken]
    found = {}
    for name in [*declared, *undeclared]:
        own = unicodedata.normalize("NFKC", name) + "_" * keyword.iskeyword(name)
        value = namespace.get(own)
        if value is not None and not (callable(value) or inspect.ismodule(value) or isinstance(value, Solution)):
            found[name] = own
    return found
