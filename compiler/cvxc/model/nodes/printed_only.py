"""This node has a text and no value, and records how a constant was written."""

from __future__ import annotations

from collections.abc import Sequence

from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.text import Level, Text
from cvxc.model.shapes import Shape


class PrintedOnly(Expr):
    """Only text: how a constant was written, where no other node says it."""

    def __init__(
        self, form: str, parts: Sequence[Expr] = (), level: Level = Level.ATOMIC, inner: Level | None = None
    ) -> None:
        self.form, self.level = form, level
        # This is how tightly its parts must bind.
        self.inner = inner or (Level.LOGIC if level == Level.ATOMIC else level + 1)
        super().__init__(parts, Shape())

    def show(self, *parts: Text) -> Text:
        if self.form == "{0}":  # Another view of the same expression keeps that one's precedence.
            return parts[0]
        return Text(self.form.format(*(part.at(self.inner) for part in parts)) if parts else self.form, self.level)
