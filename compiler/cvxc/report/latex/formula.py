"""A formula is LaTeX that knows how tightly it binds, so that only the brackets that a reader needs appear."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

BREAK = "\n"  # A line may end here. It stands only outside all brackets.
_LINE_WIDTH = 64  # About this many symbols fit beside "subject to" on a page.
_INNERMOST_ENVIRONMENT = re.compile(r"\\begin\{\w+\}((?:(?!\\begin).)*?)\\end\{\w+\}")
_INVISIBLE = re.compile(r"\\(?:left|right|math[a-z]+|text[a-z]*|operatorname|nolimits|frac|substack)|[{}^_&]")
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|\S")


class Level(IntEnum):
    OR = 0
    AND = 1
    NOT = 2
    RELATION = 3
    SUM = 4
    INFIX = 5  # Readers do not agree on how ⊙, ⊗ and a slash bind beside a product.
    PRODUCT = 6
    SCALED = 7  # A number or a sign times one factor means the same however a product around it is read.
    FACTOR = 8  # A fraction, a root or Σ needs brackets only under a script.
    ATOMIC = 9


class Reach(IntEnum):
    """What a reader would take into the operator that a formula ends with, if it came next."""

    NOTHING = 0
    FACTORS = 1  # Σ x·y is one sum, but Σ x + y is not.
    TERMS = 2  # max x + y is read in both ways.


class Formula(NamedTuple):
    text: str
    level: Level = Level.ATOMIC
    scripts: str = ""  # It has these of `_` and `^` already, and TeX refuses a second one.
    is_tall: bool = False
    reach: Reach = Reach.NOTHING
    ends_in_word: bool = False

    @property
    def is_negative(self) -> bool:
        return self.text.startswith("-")

    def at(self, level: int) -> Formula:
        return self if self.level >= level else bracketed(self)

    def before_factor(self, level: int) -> Formula:
        return bracketed(self) if self.reach else self.at(level)

    def after_operator(self, level: int) -> Formula:
        return bracketed(self) if self.is_negative else self.at(level)

    def whole(self) -> Formula:
        """The formula without places to break, as brackets and scripts need it. A long one is stacked."""
        if BREAK not in self.text:
            return self
        rows = wrap(self.text)
        if len(rows) == 1:
            return self._replace(text=self.text.replace(BREAK, " "))
        return self._replace(text=environment("aligned", [["", row] for row in rows]), is_tall=True)


def width(text: str) -> int:
    """Roughly how many symbols wide this LaTeX is."""
    found = 1
    while found:
        text, found = _INNERMOST_ENVIRONMENT.subn(lambda match: max(match[1].split(r"\\"), key=len), text)
    return sum(not _INVISIBLE.fullmatch(token) for token in _TOKEN.findall(text))


def wrap(text: str, indent: str = r"\quad {}") -> list[str]:
    """The rows of an `aligned` environment, in which a leading minus would be spaced as a subtraction."""
    text = "{-}" + text[1:] if text.startswith("-") else text
    rows, used = [list[str]()], 0
    for piece in text.split(BREAK):
        size = width(piece) + 1
        if used and used + size > _LINE_WIDTH:
            rows.append([indent] if indent else [])
            used = 0
        rows[-1].append(piece)
        used += size
    return [" ".join(row) for row in rows]


def environment(name: str, rows: Iterable[Sequence[str]], columns: str = "") -> str:
    body = r" \\ ".join(" & ".join(row).strip() for row in rows)
    return rf"\begin{{{name}}}{columns and f'{{{columns}}}'} {body} \end{{{name}}}"


def bracketed(x: Formula, opening: str = "(", closing: str = ")") -> Formula:
    x = x.whole()
    if x.is_tall:
        return Formula(rf"\left{opening} {x.text} \right{closing}", is_tall=True)
    gap = " " * opening[-1].isalpha()
    return Formula(f"{opening}{gap}{x.text}{gap}{closing}")


def joined(parts: Sequence[Formula], separator: str = ", ", level: Level = Level.OR) -> Formula:
    return Formula(separator.join(part.text for part in parts), level, is_tall=any(part.is_tall for part in parts))


def listed(parts: Sequence[Formula]) -> Formula:
    return joined(parts, "," + BREAK)


def applied(function: Formula, arguments: Sequence[Formula]) -> Formula:
    brackets = bracketed(listed(arguments))
    # TeX puts a space before `\left`, as if the brackets were a factor.
    return brackets._replace(text=function.text + r"\!" * brackets.is_tall + brackets.text)


def as_base(x: Formula, script: str) -> Formula:
    """A subscript goes before a superscript, so one that comes after it needs brackets too."""
    return bracketed(x) if "^" in x.scripts or script in x.scripts else x.at(Level.ATOMIC)


def scripted(x: Formula, script: str, mark: Formula) -> Formula:
    base = as_base(x, script)
    text = f"{base.text}{script}{{{mark.whole().text}}}"
    return Formula(text, scripts=base.scripts + script, is_tall=base.is_tall)


def negated(x: Formula) -> Formula:
    x = x.after_operator(Level.INFIX)
    return x._replace(text="-" + x.text, level=min(x.level, Level.SCALED))


def added(terms: Sequence[Formula], signs: Sequence[float]) -> Formula:
    pieces = []
    for at, (term, sign) in enumerate(zip(terms, signs, strict=True)):
        if term.reach is Reach.TERMS and at < len(terms) - 1:
            term = bracketed(term)
        term = term.after_operator(Level.SUM + (sign < 0)) if at else term.at(Level.SUM)
        pieces.append(term._replace(text=f"{BREAK}{'-' if sign < 0 else '+'} {term.text}") if at else term)
    return joined(pieces, "", Level.SUM)._replace(reach=pieces[-1].reach)


def infix(left: Formula, symbol: str, right: Formula, level: Level) -> Formula:
    text = f"{left.text}{symbol}{right.text}"
    return Formula(text, level, "", left.is_tall or right.is_tall, right.reach, right.ends_in_word)


def multiplied(left: Formula, right: Formula) -> Formula:
    """Factors stand side by side, unless they would then read as one number or one word."""
    left, right = left.before_factor(Level.PRODUCT), right.after_operator(Level.FACTOR)
    is_number = left.level >= Level.SCALED and left.text[-1].isdigit()
    is_word = left.ends_in_word or (right.text.startswith(r"\mathit") and not is_number)
    if is_word or right.text[0].isdigit() or right.text.startswith(r"\frac"):
        symbol = r" \cdot "
    else:
        symbol = r"\," if right.text.startswith(r"\mathit") else " "
    return infix(left, symbol, right, Level.SCALED if is_number else Level.PRODUCT)


def fraction(above: Formula, below: Formula) -> Formula:
    return Formula(rf"\frac{{{above.whole().text}}}{{{below.whole().text}}}", Level.FACTOR, is_tall=True)


def under_operator(operator: str, body: Formula, reach: Reach) -> Formula:
    body = body.after_operator(Level.PRODUCT)
    return Formula(f"{operator} {body.text}", Level.FACTOR, "", True, max(reach, body.reach))
