"""This visitor turns an expression of the syntax tree into a formula, without recursion."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from cvxc.atoms import BUILTINS
from cvxc.model.walk import fold
from cvxc.report.latex import loops, matrices, spelling, templates
from cvxc.report.latex.formula import (
    BREAK,
    Formula,
    Level,
    added,
    applied,
    bracketed,
    fraction,
    infix,
    joined,
    listed,
    multiplied,
    negated,
    scripted,
    width,
)
from cvxc.report.latex.notation import Notation
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

_RELATIONS = {"==": "=", "<=": r"\le", ">=": r"\ge", "!=": r"\ne", ">>": r"\succeq", "<<": r"\preceq"}
_CONES = {"soc": "soc", "rotated_soc": "rsoc", "exp_cone": "exp", "power_cone": "pow"}
_WIDEST_OVER_NUMBER = 4  # Anything wider reads better after ½ than above 2.


class _Placed(NamedTuple):
    node: Node
    is_small: bool  # In a script, fractions, matrices and ranges stay on one line.


@dataclass(frozen=True)
class Typesetter:
    notation: Notation
    own_functions: Container[str]  # These hide the built-in ones.

    def formula(self, node: Node, is_small: bool = False) -> Formula:
        return fold([_Placed(node, is_small)], _operands, self._visit)[0]

    def _visit(self, placed: _Placed, parts: list[Formula]) -> Formula:
        node, is_small = placed
        match node:
            case tree.Literal(value=value):
                return spelling.quoted(value) if isinstance(value, str) else spelling.number(value)
            case tree.Name(name=name):
                return self.notation.symbols[name]
            case tree.End():
                return Formula(r"\mathrm{end}")
            case tree.Everything():
                return Formula("{:}")
            case tree.Operation(operator=operator) if len(parts) == 1:
                return self._unary(operator, parts[0])
            case tree.Operation():
                return _binary(node, parts[0], parts[1], is_small)
            case tree.Sum(signs=signs):
                return added(parts, signs)
            case tree.Comparison(operators=operators):
                return _comparison(operators, parts)
            case tree.Range() if is_small:
                return joined([part.at(Level.INFIX) for part in parts], "{:}", Level.RELATION)
            case tree.Range():
                return bracketed(loops.progression(parts))
            case tree.Index():
                return _indexed(parts[0], parts[1:])
            case tree.Matrix():
                return matrices.matrix_formula(node, parts, is_small)
            case tree.Call():
                return self._call(node, parts)
            case tree.Loop():
                return self._loop(node, parts)
            case tree.Membership():
                return _membership(node, parts)
        raise AssertionError(f"{type(node).__name__} is no expression")

    def _unary(self, operator: str, x: Formula) -> Formula:
        if operator in ("'", ".'"):
            return scripted(x, "^", Formula(self.notation.adjoint if operator == "'" else r"\top"))
        if operator == "not":
            return infix(Formula(r"\lnot"), " ", x.at(Level.FACTOR), Level.NOT)
        return negated(x) if operator == "-" else x

    def _call(self, call: tree.Call, arguments: list[Formula]) -> Formula:
        function = None if call.name in self.own_functions else BUILTINS.get(call.name)
        if function and (filled := templates.fill(function, call.keywords, arguments, self.notation.adjoint)):
            return filled
        named = [
            infix(Formula(spelling.spelt(keyword, "mathrm")), "{=}", one.at(Level.SUM), Level.OR) if keyword else one
            for keyword, one in zip(call.keywords, arguments, strict=True)
        ]
        return applied(spelling.operator_name(call.name), named)

    def _loop(self, loop: tree.Loop, parts: list[Formula]) -> Formula:
        remaining = iter(parts[1:])
        clauses = [
            loops.Clause(
                self.notation.symbols[one.index] if one.index else None,
                list(islice(remaining, len(_clause_parts(one)))),
            )
            for one in loop.clauses
        ]
        return loops.quantified(parts[0], clauses) if loop.is_bare else loops.combined(loop.function, parts[0], clauses)


def _operands(placed: _Placed) -> list[_Placed]:
    """What the node's formula is made from. A clause and a cone have no formula of their own."""
    node, is_small = placed
    level: Sequence[Node] = node.children
    scripts: Sequence[Node] = ()
    if isinstance(node, tree.Index) or tree.is_operation(node, "^", ".^"):
        level, scripts = node.children[:1], node.children[1:]
    elif isinstance(node, tree.Loop):
        level, scripts = node.children[:1], [part for clause in node.clauses for part in _clause_parts(clause)]
    elif isinstance(node, tree.Membership):
        level, scripts = node.children[:-1], node.children[-1].children
    elif isinstance(node, tree.Matrix):
        level = matrices.shown_entries(node)
    return [*(_Placed(one, is_small) for one in level), *(_Placed(one, True) for one in scripts)]


def _clause_parts(clause: tree.Clause) -> Sequence[Node]:
    (over,) = clause.children
    return over.children if clause.index and isinstance(over, tree.Range) else [over]


def _binary(node: tree.Operation, left: Formula, right: Formula, is_small: bool) -> Formula:
    operator = node.operator
    if operator in ("and", "or"):
        level = Level.AND if operator == "and" else Level.OR
        left = left if left.level == level else left.at(Level.NOT)
        return infix(left, rf"{BREAK}\;\text{{ {operator} }}\; ", right.at(Level.NOT), level)
    if operator == "^":
        return scripted(left, "^", right)
    if operator == ".^":
        return scripted(left, "^", infix(Formula(r"\odot"), " ", right.after_operator(Level.FACTOR), Level.INFIX))
    if operator in (".*", "./"):
        continues = operator == ".*" and tree.is_operation(node.children[0], ".*")
        left = left.before_factor(Level.INFIX if continues else Level.SCALED)
        symbol = r" \odot " if operator == ".*" else r" \oslash "
        return infix(left, symbol, right.after_operator(Level.FACTOR), Level.INFIX)
    if operator != "/":
        return multiplied(left, right)
    if is_small:
        return infix(left.before_factor(Level.PRODUCT), "/", right.after_operator(Level.FACTOR), Level.INFIX)
    if left.is_tall or (isinstance(node.children[1], tree.Literal) and width(left.text) > _WIDEST_OVER_NUMBER):
        return _share(left, right)
    if left.is_negative and left.level > Level.SUM:
        return negated(fraction(left._replace(text=left.text[1:]), right))
    return fraction(left, right)


def _share(x: Formula, divisor: Formula) -> Formula:
    """1/divisor times x. One side of `/` is a scalar, so a product needs no brackets here."""
    if x.is_negative and x.level > Level.SUM:
        return negated(_share(x._replace(text=x.text[1:]), divisor))
    factor = x._replace(level=Level.FACTOR) if x.level >= Level.PRODUCT else x
    return multiplied(fraction(Formula("1"), divisor), factor)


def _indexed(x: Formula, keys: Sequence[Formula]) -> Formula:
    """Positions are subscripts. The names of a table's rows and columns would be too small to read there."""
    if not any(spelling.holds_text(key) for key in keys):
        return scripted(x, "_", listed(keys))
    base = bracketed(x) if x.scripts else x.at(Level.ATOMIC)
    return infix(base, "", bracketed(listed(keys), r"\lbrack", r"\rbrack"), Level.ATOMIC)


def _comparison(operators: Sequence[str], sides: Sequence[Formula]) -> Formula:
    first, *others = (side.at(Level.SUM) for side in sides)
    rest = [
        side._replace(text=f"{_RELATIONS.get(operator, operator)} {side.text}")
        for operator, side in zip(operators, others, strict=True)
    ]
    return joined([first, *rest], BREAK, Level.RELATION)


def _membership(node: tree.Membership, parts: Sequence[Formula]) -> Formula:
    count, cone = len(node.children) - 1, node.children[-1]
    assert isinstance(cone, tree.Name | tree.Call)
    name = Formula(rf"\mathcal{{K}}_{{{spelling.spelt(_CONES.get(cone.name, cone.name), 'mathrm')}}}", scripts="_")
    if settings := parts[count:]:
        name = scripted(name, "^", listed(settings))
    return infix(bracketed(listed(parts[:count])), r" \in ", name, Level.RELATION)
