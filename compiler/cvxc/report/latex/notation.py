"""The notation holds the choices that depend on the whole file: a symbol for each name, and what `'` means."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from cvxc.report.latex.formula import Formula
from cvxc.report.latex.spelling import apparent_owner, symbol, verbatim
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

_BUILT_IN = {"inf": Formula(r"\infty"), "true": Formula(r"\text{true}"), "false": Formula(r"\text{false}")}


class Notation:
    def __init__(self, statements: Sequence[Node], supplied: Collection[str], has_complex_data: bool) -> None:
        self.supplied = supplied  # Data replaces the defaults of these names.
        self.is_complex = has_complex_data
        used, own, indexed = set[str](), set(supplied), set[str]()
        for node in (node for statement in statements for node in statement.descendants()):
            match node:
                case tree.Name(name=name):
                    used.add(name)
                case tree.Literal(value=value):
                    self.is_complex |= isinstance(value, complex)
                case tree.Index(children=(tree.Name(name=name), *_)):
                    indexed.add(name)
                case tree.Declaration(name=name, attributes=attributes):
                    own.add(name)
                    self.is_complex |= any(one.name in ("complex", "hermitian") for one in attributes)
                case tree.Definition(name=name) | tree.Output(name=name) | tree.Clause(index=str(name)):
                    own.add(name)
                case tree.Function(formals=formals):
                    own.update(formals)
        self.symbols = _distinct_symbols(used | own, indexed)
        self.symbols |= {name: formula for name, formula in _BUILT_IN.items() if name not in own}
        self.adjoint = r"\mathsf{H}" if self.is_complex else r"\top"


def _distinct_symbols(names: set[str], indexed: set[str]) -> dict[str, Formula]:
    """A name keeps its spelling where its symbol has a second meaning, as `x1` has beside `x_1` or `x[1]`."""
    symbols = {name: symbol(name) for name in names}
    meanings = Counter(formula.text for formula in symbols.values())
    return {
        name: verbatim(name) if meanings[formula.text] > 1 or apparent_owner(name) in indexed else formula
        for name, formula in symbols.items()
    }
