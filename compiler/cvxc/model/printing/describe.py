"""An expression is printed briefly and in the user's own names, for a message."""

from __future__ import annotations

from cvxc.base.diagnostics import shorten
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.text import Level, Text
from cvxc.model.walk import fold

_MOST_QUOTED = 16  # A literal of more entries than a 4×4 matrix would bury the message.
_LONGEST_QUOTE = 100  # An expression of this many characters fills a line of a terminal.


def describe(expression: Expr, level: Level = Level.LOGIC) -> str:
    """A short text for messages, in the user's own names, that binds at least as tightly as `level`."""

    def visit(node: Expr, parts: list[Text]) -> Text:
        if node.name:
            return Text(node.name)
        if isinstance(node, Constant) and not parts and node.size > _MOST_QUOTED:
            return Text("[...]")
        text = node.show(*parts)
        return text if len(text.text) < _LONGEST_QUOTE else Text("(...)")

    (whole,) = fold([expression], lambda node: () if node.name else node.printed, visit)
    return shorten(whole.at(level), _LONGEST_QUOTE)
