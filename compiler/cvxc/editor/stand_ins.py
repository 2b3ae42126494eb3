"""Made-up data stands in for what a file leaves to the command line, so that its statements can still be checked.

Nothing that rests on one stand-in is shown. A fault counts only if each of the `TRIALS` draws it in the same words.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from cvxc.base.diagnostics import Diagnostic
from cvxc.data.table import Table
from cvxc.model.nodes.expression import Constant
from cvxc.model.walk import post_order
from cvxc.semantics.scope.symbols import Analysis
from cvxc.syntax import tree
from cvxc.syntax.tree import Node

# No sum or product of a few of these is another, and they are beyond most indices that are typed as numbers.
_PRIMES = (11, 17, 23, 31, 37, 43, 53, 61, 67, 73)
_MOST_ENTRIES = 100_000  # A larger stand-in would slow each keystroke down.
_MOST_RANKS = 40  # Values stop growing here, so that products of a few stay finite and typical ones below 1.
_NUMBER = re.compile(r"\b\d+\b")


class Trial(NamedTuple):
    value: float
    sizes: tuple[int, ...]
    growth: float = 1.0  # Each parameter is so many times the one before it, and the least has the value.

    def values(self, count: int) -> list[float]:
        ranks = range(count) if self.growth >= 1 else range(1 - count, 1)
        return [self.value * self.growth ** max(-_MOST_RANKS, min(rank, _MOST_RANKS)) for rank in ranks]


# Between them they have each sign, both sides of any likely threshold, and each order of two sizes and of two values.
TYPICAL, NEGATIVE = Trial(0.5, _PRIMES, 1.01), Trial(-0.5, _PRIMES[::-1], 1.01)
ZERO = Trial(0.0, _PRIMES[:1] * len(_PRIMES))
RISING, FALLING = (Trial(1e6, _PRIMES[1:] + _PRIMES[:1], growth) for growth in (8, 1 / 8))
TRIALS = TYPICAL, ZERO, NEGATIVE, RISING, FALLING


@dataclass(frozen=True)
class Missing:
    """These are the parameters that have no data, and the names of sizes that nothing gives a value."""

    parameters: Sequence[tree.Declaration]
    sizes: Sequence[str]
    analysis: Analysis

    @staticmethod
    def of(statements: Sequence[Node], analysis: Analysis, variable: tree.Name | None) -> Missing:
        """The undeclared variable has no value either, but it gets its size from the stand-ins."""
        lacking = {name for name, symbol in analysis.symbols.items() if symbol.missing_data}
        lacking -= {variable.name} if variable else set()
        declared = [one for one in statements if isinstance(one, tree.Declaration) and one.kind == "parameter"]
        parameters = [one for one in declared if one.name in lacking and not one.default]
        could_be_size = lacking - analysis.names.defined.keys() | {one.name for one in parameters if not one.sizes}
        sizes = [name for name in dict.fromkeys(_counts(statements)) if name in could_be_size]
        return Missing([one for one in parameters if one.name not in sizes], sizes, analysis)

    @property
    def names(self) -> set[str]:
        return {*self.sizes, *(one.name for one in self.parameters)}

    @property
    def shapeless(self) -> set[str]:
        """A scalar stands in for each of these, but any shape may come."""
        return {one.name for one in self.parameters if not one.sizes}

    def sizes_in(self, trial: Trial) -> dict[str, int]:
        return dict(zip(self.sizes, trial.sizes, strict=False))

    def data(self, trial: Trial) -> dict[str, Table]:
        sizes = self.sizes_in(trial)
        data = {name: _table(float(size), (), frozenset()) for name, size in sizes.items()}
        for one, value in zip(self.parameters, trial.values(len(self.parameters)), strict=True):
            dims = tuple(self._size(node, sizes) for node in one.sizes)
            if len(dims) <= 3 and all(size > 0 for size in dims) and math.prod(dims) <= _MOST_ENTRIES:
                data[one.name] = _table(value, dims, frozenset(name.name for name in one.attributes))
        return data

    def _size(self, node: Node, sizes: Mapping[str, int]) -> int:
        """It is 0 unless the size is a number or a name."""
        value: object = node.value if isinstance(node, tree.Literal) else None
        if isinstance(node, tree.Name) and (symbol := self.analysis.symbols.get(node.name)):
            known = symbol.value
            value = known.array.item() if isinstance(known, Constant) and known.size == 1 else sizes.get(node.name)
        return int(value) if isinstance(value, int | float) and abs(value) <= _MOST_ENTRIES else 0

    def in_names(self, found: Diagnostic, trial: Trial) -> Diagnostic | None:
        """With names for the made-up sizes. It is None if they clash with a number, as the real ones may not."""
        names = {str(size): name for name, size in self.sizes_in(trial).items()}
        numbers = set(_NUMBER.findall(found.message))
        if numbers & names.keys() and numbers - names.keys():
            return None

        def renamed(text: str) -> str:
            return _NUMBER.sub(lambda match: names.get(match[0], match[0]), text)

        others = [(span, renamed(remark)) for span, remark in found.others]
        message, note, hint = map(renamed, (found.message, found.note, found.help))
        fixes = [one._replace(text=renamed(one.text)) for one in found.fixes]
        return replace(found, message=message, note=note, others=others, help=hint, fixes=fixes)

    def wording(self, found: Diagnostic, trial: Trial) -> str:
        """Two trials have the same fault if this is the same, where one letter stands for every made-up size."""
        sizes = set(map(str, self.sizes_in(trial).values()))
        text = found.message.replace("is not", "cannot be shown") + found.note  # Zeros can make a doubt a certainty.
        return _NUMBER.sub(lambda match: "n" if match[0] in sizes else match[0], text)


def _counts(statements: Sequence[Node]) -> Iterator[str]:
    """The names that count something, in a declaration's sizes or in a range."""
    roots: list[Node] = []
    for node in (node for statement in statements for node in statement.descendants()):
        roots += node.sizes if isinstance(node, tree.Declaration) else node.children * isinstance(node, tree.Range)
    for node in post_order(roots, lambda node: node.children * isinstance(node, tree.Sum | tree.Operation)):
        if isinstance(node, tree.Name):
            yield node.name


@lru_cache(maxsize=256)  # The same table lets a later check recall what was made from it.
def _table(value: float, dims: tuple[int, ...], attributes: frozenset[str]) -> Table:
    """Each entry has the value's sign, and so has each eigenvalue, unless an attribute forbids that."""
    if attributes & {"nonneg", "positive", "psd"}:
        value = abs(value) or 1e-3 * ("positive" in attributes)
    value = -abs(value) if attributes & {"nonpos", "nsd"} else value
    diagonal = np.eye(dims[-2], dims[-1]) if len(dims) > 1 else 1
    is_full = not attributes & {"diagonal", "lower_triangular", "upper_triangular"}
    ramps = [np.linspace(1, 0.9, size) for size in dims[-2:]]  # Data that is all alike would have no spread.
    return Table(np.full(dims, value * (diagonal + is_full) / 2 * reduce(np.multiply.outer, ramps, np.ones(()))))
