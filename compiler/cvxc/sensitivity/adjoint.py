"""The gradient of one number in all entries of a parameter, from one adjoint solve and a pass back through the model.

If (u, ω) solves the linearised KKT system for the force ∇e, then de/dp is the partial derivative of

    e + ω'·r(x) + y'·A·u + (the objective's slope along u),

in which r, A and the objective are those of the reduced model, as expressions in the parameter.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cvxc.atoms.quadratic import QuadForm
from cvxc.atoms.spectral import LogDeterminant
from cvxc.conic.sensitivity.linearised import Linearised
from cvxc.inference.derivatives import Derivatives
from cvxc.linalg.arrays import Floats, Ints
from cvxc.linalg.matrix import Matrix, stack
from cvxc.lower.assemble import cone_form
from cvxc.lower.terms import arranged, blocks_of
from cvxc.model.evaluate import NEAR, Columns, evaluate, substitute
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.rows import rows_of
from cvxc.model.terms import Kink
from cvxc.passes.real_pairs import RealPairs
from cvxc.pipeline.compile import Compiled
from cvxc.sensitivity.reverse import NoRule, gradients, identity_maps


def gradient(compiled: Compiled, system: Linearised, e: Expr, parameter: Constant) -> Floats:
    assert parameter.name
    point, columns = compiled.lowered.point(system.x), compiled.layout.columns
    total, force = np.zeros(parameter.dims), np.zeros(columns.count)
    slacks = columns.point(system.x)
    values = dict[Expr, Floats](point.items())
    values |= {one.variable: slacks[one.variable] for one in compiled.lowered.epigraphs}
    seeds: dict[Expr, Floats] = {_unfolded(compiled, RealPairs().of_real(e)): np.ones((1, 1, 1))}
    for leaf, weights in gradients(seeds, values, parameter.name, in_unknowns=True).items():
        if isinstance(leaf, Constant):
            total += weights
            continue
        if isinstance(leaf, Variable) and (logarithm := compiled.checked.problem_class.stand_in(leaf)) is not leaf:
            leaf, weights = logarithm, weights * point[leaf]
        force += columns.maps([leaf])[0].A.adjoint(weights.ravel())
    if (adjoint := system.solve(force)) is None:
        raise NoRule
    for seeds, values in _Lagrangian(compiled, system, *adjoint).passes():
        total += sum(gradients(seeds, values, parameter.name).values())
    return total


def _unfolded(compiled: Compiled, e: Expr) -> Expr:
    """The columns of a folded epigraph's variable hold only its slack."""
    for one in compiled.lowered.epigraphs:
        if one.bound.dims == one.variable.dims and not one.bound.loop and (np.diff(one.entries) == 1).all():
            e = substitute(
                e, {one.variable: one.variable + one.bound / Constant(one.coefficients.reshape(one.bound.dims))}
            )
    return e


class _Lagrangian:
    """The weights that the function above gives to the nodes of the reduced model."""

    def __init__(self, compiled: Compiled, system: Linearised, u: Floats, omega: Floats) -> None:
        self._compiled, self._columns = compiled, compiled.layout.columns
        self._y, self._u, self._omega = system.y, u, omega
        self._x, self._along, self._origin = (self._columns.point(one) for one in (system.x, u, 0 * u))
        self._at_x: dict[Expr, Floats] = {}  # These weigh a node's value at the solution.
        self._along_u: dict[Expr, Floats] = {}  # These weigh its slope along u.

    def passes(self) -> Iterator[tuple[dict[Expr, Floats], dict[Expr, Floats]]]:
        """Seeds, each with the values of the variables and the terms. A slope is a value at u less that at zero."""
        layout, objective = self._compiled.layout, self._compiled.lowered.reduced.objective
        at_x, along, origin = (dict[Expr, Floats](one.items()) for one in (self._x, self._along, self._origin))
        for placed in layout.placed:
            members = placed.constraint.members
            arrangement = rows_of(placed.constraint, identity_maps(members), checked=False).map.A
            self._weigh(members, arrangement, placed.rows, is_symmetric=placed.constraint.relation == ">>")
        for atom, weights, rows in layout.kept:
            (inside,) = evaluate(atom.args[:1], self._x)
            change = np.subtract(*(evaluate(atom.args[:1], one)[0] for one in (self._along, self._origin)))
            at_x[atom], origin[atom] = evaluate([atom], self._x, NEAR)[0], np.zeros(atom.dims)
            along[atom] = self._slope(atom, inside, change)
            if isinstance(atom, QuadForm):
                self._weigh_form(atom, weights, inside, change)
            elif blocks := blocks_of(
                atom, np.abs(weights), arranged(atom, *identity_maps(atom.args[:1]), checked=False), cone_form
            ):
                if sum(len(block.b) for block in blocks) != rows.stop - rows.start:
                    raise NoRule
                arrangement = stack([block.A.explicit() for block in blocks])
                self._weigh(atom.args[:1], arrangement, np.r_[rows], is_symmetric=isinstance(atom, LogDeterminant))
        if objective:
            _add(self._along_u, objective.expression, np.full((1, 1, 1), float(layout.sign)))
        yield self._at_x, at_x
        yield self._along_u, along
        yield {node: -weights for node, weights in self._along_u.items()}, origin

    def _slope(self, atom: Expr, inside: Floats, change: Floats) -> Floats:
        if isinstance(atom, Kink):
            return np.where(inside < 0, *atom.slopes) * change
        stand_in = Variable("", atom.args[0].shape, loop=atom.args[0].loop)
        alone = atom.with_args([stand_in, *atom.args[1:]])
        slopes = Derivatives(alone, Columns([stand_in]), {stand_in: inside}).jacobian(change.reshape(-1, 1))
        return slopes.to_dense().reshape(atom.dims)

    def _weigh(self, nodes: Sequence[Expr], arrangement: Matrix, rows: Ints, *, is_symmetric: bool) -> None:
        """The `arrangement` takes the nodes' entries to these rows of the program."""
        for seeds, multipliers in ((self._at_x, self._omega), (self._along_u, self._y)):
            pulled = arrangement.adjoint(np.where(rows >= 0, multipliers[rows], 0))
            for node, own in zip(nodes, np.split(pulled, np.cumsum([one.size for one in nodes])), strict=False):
                own = own.reshape(node.dims)
                _add(seeds, node, (own + own.swapaxes(1, 2)) / 2 if is_symmetric else own)

    def _weigh_form(self, atom: QuadForm, weights: Floats, inside: Floats, change: Floats) -> None:
        """The slope of w·a'Ma is 2w·a'M·da."""
        a, da = (2 * weights[:, None] * inside.reshape(len(weights), -1), change.reshape(len(weights), -1))
        M, argument = atom.matrix.matrix, atom.args[0]
        _add(self._at_x, argument, (2 * weights[:, None] * (da @ M)).reshape(argument.dims))
        _add(self._along_u, argument, (a @ M).reshape(argument.dims))
        if not atom.matrix.is_sparse:
            _add(self._at_x, atom.matrix, (a.T @ da + da.T @ a)[None] / 2)


def _add(seeds: dict[Expr, Floats], node: Expr, weights: Floats) -> None:
    seeds[node] = seeds[node] + weights if node in seeds else weights
