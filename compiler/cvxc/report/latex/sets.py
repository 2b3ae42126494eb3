"""A declaration's sizes and attributes become the set that its name belongs to."""

from __future__ import annotations

from collections.abc import Sequence

from cvxc.report.latex.formula import Formula, Level, joined, scripted
from cvxc.report.latex.spelling import spelt

_SIGNS = {"positive": "++", "nonneg": "+", "nonpos": "-"}
_DEFINITE = {"psd": "+", "nsd": "-"}
_INEQUALITIES = {"positive": "> 0", "nonneg": r"\ge 0", "nonpos": r"\le 0", "psd": r"\succeq 0", "nsd": r"\preceq 0"}


def membership(sizes: Sequence[Formula], attributes: Sequence[str], is_complex: bool) -> str:
    """What follows the name. An attribute that has no usual symbol follows in words."""
    remaining = list(attributes)

    def take(*names: str) -> str:
        found = next((name for name in names if name in remaining), "")
        if found:
            remaining.remove(found)
        return found

    count, dims = (sizes[0], sizes[1:]) if len(sizes) == 3 else (None, sizes)
    is_hermitian = len(dims) == 2 and bool(take("hermitian"))
    sign, whole = take(*_SIGNS), take("binary", "integer")
    is_complex = bool(take("complex")) or is_hermitian or (is_complex and not sign and not whole)
    sets = []
    if len(dims) == 2:
        definite = take(*_DEFINITE)
        if is_hermitian or definite or (not is_complex and "symmetric" in remaining):
            square = Formula(r"\mathbb{H}" if is_complex else r"\mathbb{S}")
            sets.append(_power(square, _DEFINITE.get(definite), dims[:1]))
            if not is_complex:
                take("symmetric")
    if whole == "binary":
        sets.append(_power(Formula(r"\{0, 1\}"), None, dims))
    elif sign or whole or not sets:
        field = "Z" if whole else "C" if is_complex else "R"
        sets.append(_power(Formula(rf"\mathbb{{{field}}}"), _SIGNS.get(sign), dims))
    space = sets[0] if len(sets) == 1 else joined(sets, r" \cap ")
    return rf"\in {(scripted(space, '^', count) if count else space).text}{_in_words(remaining)}"


def conditions(attributes: Sequence[str]) -> str:
    """What follows the name of a parameter whose shape is left to the data."""
    inequality = next((name for name in attributes if name in _INEQUALITIES), "")
    return _INEQUALITIES.get(inequality, "") + _in_words([name for name in attributes if name != inequality])


def _power(space: Formula, sign: str | None, dims: Sequence[Formula]) -> Formula:
    if sign:
        space = scripted(space, "_", Formula(sign))
    if len(dims) > 1:
        dims = [size.before_factor(Level.PRODUCT) for size in dims]
    return scripted(space, "^", joined(dims, r" \times ")) if dims else space


def _in_words(attributes: Sequence[str]) -> str:
    return "".join(r"\ " + spelt(name.replace("_", " "), "text") for name in attributes)
