"""A workspace keeps what one solve has worked out from a program's matrices, for the next program that has them too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from cvxc.conic.program import Block, Program, Rows
from cvxc.linalg.linear_map import LinearMap

if TYPE_CHECKING:
    from cvxc.conic.backend.clarabel import KeptSolver
    from cvxc.conic.kkt.augmented import AugmentedSystem
    from cvxc.conic.kkt.dense import Equilibrated
    from cvxc.linalg.arrays import Floats, Sparse


@dataclass
class Workspace:
    """Each part knows what it was made from, and is used again only for the same."""

    rows: Rows | None = None  # Its maps remember their Gram matrices, and it knows its rows' kinds and norms.
    given: Sequence[LinearMap] = ()  # The maps of those rows were found equal to these.
    is_ill_conditioned: bool | None = None  # This is known of those rows.
    lowered: Sparse | None = None  # This is the matrix of their cone program.
    solver: KeptSolver | None = None
    basis: object = None  # HiGHS refuses it if it does not fit.
    system: AugmentedSystem | None = None
    factor: tuple[Floats, Equilibrated] | None = None  # A large dense Hessian and its factor last for one solve only.

    def adopt(self, program: Program) -> Program:
        """The same program, with the old map in each block whose map has not changed."""
        old, blocks = self.rows, list(program.rows.blocks)
        for at, (block, before, given) in enumerate(zip(blocks, old.blocks if old else (), self.given, strict=False)):
            if before.A is not block.A and (given is block.A or before.A.equals(block.A)):
                blocks[at] = Block(block.function, before.A, block.b, block.weights)
        self.given = [block.A for block in program.rows.blocks]
        self.rows = Rows(blocks, program.columns)
        if not (old and self.rows.inherit(old)):
            self.is_ill_conditioned = self.lowered = None
        if program.P is not None:
            self.is_ill_conditioned = None
        return replace(program, rows=self.rows)


@dataclass
class Workspaces:
    """The problems that `with_data` makes of each other share one idle workspace. A solve that finds none makes one."""

    _idle: list[Workspace] = field(default_factory=list)

    @contextmanager
    def borrow(self) -> Iterator[Workspace]:
        """A solve that ends in an exception may have left a part half made, so it gives nothing back."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace()
        yield workspace
        workspace.factor = None
        self._idle[:] = [workspace]
