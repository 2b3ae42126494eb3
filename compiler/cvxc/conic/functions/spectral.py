"""Functions of a matrix's spectrum as terms, which spares them a semidefinite cone of twice the side."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxc.conic.functions.hessian import Factored, Hessian
from cvxc.conic.functions.protocol import Complementarity, ConeForm, Function, RecessionCone
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.functions.terms import Smooth, is_at_edge
from cvxc.linalg.arrays import EPSILON, Floats, ratio


class NegativeLogDeterminant(Smooth):
    """−log det M, on the members of a semidefinite cone. It works by Cholesky factors, which no units disturb."""

    is_asymptotic = has_prox = True

    def __init__(self, cone: Semidefinite, form: Callable[[], ConeForm]) -> None:
        self._cone, self._form, self.dimension = cone, form, cone.dimension

    @property
    def domain(self) -> Semidefinite:
        return self._cone

    def cone_form(self) -> ConeForm:
        return self._form()

    def scales(self, points: Floats) -> Floats:
        return self._cone.scales(points)

    def dual_scales(self, points: Floats) -> Floats:
        return self._cone.dual_scales(points)

    def value(self, r: Floats) -> Floats:
        if (L := self._cone.factors(r)) is None:
            return np.full(len(r) // self.dimension, np.inf)
        values: Floats = -2 * np.log(np.einsum("kii->ki", L)).sum(axis=1)
        return values

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        """For M = LL' the gradient is −M⁻¹, and the curvature along D is the sum of the squares of L⁻¹DL⁻ᵀ."""
        cone, (rows, columns, counts) = self._cone, self._cone.entries
        L = cone.factors(cone.interior(r))
        assert L is not None
        W = np.linalg.inv(L)
        Y = W.swapaxes(1, 2) @ W

        def mix(changes: Floats) -> Floats:
            members = changes.reshape(len(W), self.dimension, -1).swapaxes(1, 2)
            matrices = cone.unpack(members.reshape(-1, self.dimension)).reshape(len(W), -1, cone.side, cone.side)
            mixed = W[:, None] @ matrices @ W.swapaxes(1, 2)[:, None]
            product: Floats = mixed[:, :, rows, columns].swapaxes(1, 2).reshape(changes.shape)
            return product

        def adjoint(u: Floats) -> Floats:
            product: Floats = counts * (W.swapaxes(1, 2) @ cone.unpack_dual(self.groups(u)) @ W)[:, rows, columns]
            return product.ravel()

        entries = Y[:, rows, columns]
        diagonal = counts * (Y[:, rows, rows] * Y[:, columns, columns] + (counts - 1) * entries**2)
        return -(counts * entries).ravel(), Factored(
            diagonal.ravel(), np.tile(counts, len(W)), mix, adjoint, self.dimension
        )

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        """The gap is Σ λ − 1 − log λ over the eigenvalues of −YM."""
        scales, gap = self.dual_scales(self.groups(y)).ravel(), np.inf
        if (values := self._products(r, y / weights)) is not None and values.min() > 0:
            gap = float(weights[:: self.dimension] @ (values - 1 - np.log(values)).sum(axis=1))
        return Complementarity(y, scales, gap)

    def _products(self, r: Floats, y: Floats) -> Floats | None:
        if (L := self._cone.factors(r)) is None:
            return None
        products = L.swapaxes(1, 2) @ self._cone.unpack_dual(self.groups(-y)) @ L
        return np.linalg.eigvalsh(products) if np.isfinite(products).all() else None

    def recession(self, d: Floats) -> Floats:
        return np.zeros(len(d))

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """−log det falls along every direction in its cone, and only a nearly singular multiplier allows one."""
        if (values := self._products(r, y)) is None:
            values = np.zeros((len(r) // self.dimension, 1))
        is_leaving = np.repeat(is_at_edge(values[:, 0], 1.0, 0.0, negligible[:: self.dimension]), self.dimension)
        gains = is_leaving & np.resize(self._cone.never_negative(), len(r))
        return RecessionCone(np.where(is_leaving, np.nan, 0.0), np.zeros(len(r)), gains)

    def metric(self) -> Floats:
        return self._cone.metric()

    def prox(self, v: Floats, steps: Floats) -> Floats:
        values, vectors = np.linalg.eigh(self._cone.unpack(self.groups(v)))
        steps = self.groups(steps)[:, :1]
        larger = (np.abs(values) + np.sqrt(values**2 + 4 * steps)) / 2  # This λ is a root of λ² − |v|·λ − step.
        roots = vectors * np.sqrt(np.where(values > 0, larger, steps / larger))[:, None, :]
        nearest: Floats = (roots @ roots.swapaxes(1, 2))[:, self._cone.entries[0], self._cone.entries[1]].ravel()
        return nearest


class NuclearNorm(Function):
    """The sum of the singular values of a matrix, whose entries come row by row."""

    has_prox = True

    def __init__(self, shape: tuple[int, int], form: Callable[[], ConeForm]) -> None:
        self.shape, self._form, self.dimension = shape, form, shape[0] * shape[1]

    def cone_form(self) -> ConeForm:
        return self._form()

    def _tall(self, rows: Floats) -> Floats:
        matrices = rows.reshape(-1, *self.shape)
        return matrices if self.shape[0] >= self.shape[1] else matrices.swapaxes(1, 2)

    def _rows(self, tall: Floats) -> Floats:
        return (tall if self.shape[0] >= self.shape[1] else tall.swapaxes(1, 2)).ravel()

    def scales(self, points: Floats) -> Floats:
        return np.broadcast_to(np.abs(points).max(axis=1, keepdims=True), points.shape)

    def value(self, r: Floats) -> Floats:
        norms: Floats = np.linalg.svd(self._tall(r), compute_uv=False).sum(axis=1)
        return norms

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        """The conjugate is the indicator of the spectral norm's ball. To be moved back into it has a cost."""
        Y, weights = self._tall(y), weights[:: self.dimension]
        largest = np.sqrt(np.linalg.eigvalsh(Y.swapaxes(1, 2) @ Y)[:, -1].clip(min=0))
        outside, values = (largest / weights - 1).clip(min=0), weights * self.value(r)
        gaps = np.abs(values - np.einsum("ij,ij->i", self.groups(y), self.groups(r))) + outside * values
        return Complementarity(y, self.scales(self.groups(y)).ravel(), float(gaps.sum()), float(outside.max()))

    def recession(self, d: Floats) -> Floats:
        U, values, V = np.linalg.svd(self._tall(d), full_matrices=False)
        return self._rows(U * (values > max(self.shape) * EPSILON * values[:, :1])[:, None, :] @ V)

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """The norm rises along every direction, so it holds its rows."""
        return RecessionCone(np.zeros(len(r)), np.zeros(len(r)), np.zeros(len(r), bool))

    def prox(self, v: Floats, steps: Floats) -> Floats:
        """By the Gram matrix, whose eigenvalues are quicker to find. Only those that shrink to zero lose digits."""
        matrices = self._tall(v)
        squares, vectors = np.linalg.eigh(matrices.swapaxes(1, 2) @ matrices)
        factors = (1 - ratio(self.groups(steps)[:, :1], np.sqrt(squares.clip(min=0)))).clip(min=0)
        first = int((factors == 0).sum(axis=1).min())
        kept = vectors[:, :, first:]
        return self._rows((matrices @ kept * factors[:, None, first:]) @ kept.swapaxes(1, 2))
