"""Products in extended precision, by Ozaki's splitting, for sums in which nearly all digits cancel."""

from __future__ import annotations

import numpy as np

from cvxc.linalg.arrays import TINY, Floats, Sparse, is_sparse


def accurate_product(A: Floats | Sparse, X: Floats, addend: Floats | float = 0.0) -> Floats:
    """A·X + addend, for a vector or matrix X, as if computed with about 28 digits and then rounded.

    Both factors are cut into three slices, of which the first two have so few bits that their products are exact.
    """
    if X.ndim == 1:
        return accurate_product(A, X[:, None], np.reshape(addend, (-1, 1)))[:, 0]
    units = _power_of_two(np.abs(X).max(axis=1, initial=0))
    A, X = (A * units).tocsr() if is_sparse(A) else A * units, X / units[:, None]
    terms = np.diff(A.indptr).max(initial=1) if is_sparse(A) else max(1, A.shape[1])
    bits = (52 - int(np.ceil(np.log2(terms)))) // 2
    A1, A2, A3 = _slices_of_rows(A, bits)
    X1, X2, X3 = (part.T for part in _slices_of_rows(X.T, bits))
    total, lost = A1 @ X1, A1 @ X3 + A2 @ (X2 + X3) + A3 @ X
    for term in (addend, A1 @ X2, A2 @ X1):  # Knuth's two-sum gives what each addition rounds away.
        before, total = total, total + term
        added = total - before
        lost += (before - (total - added)) + (term - added)
    return total + lost


def _power_of_two(sizes: Floats) -> Floats:
    exponents: Floats = np.ceil(np.log2(sizes.clip(min=np.sqrt(TINY))))
    return 2.0**exponents


def _slices_of_rows(M: Floats | Sparse, bits: int) -> list[Floats | Sparse]:
    """Three matrices that add up to M. The first two hold `bits` bits each, counted from each row's largest entry."""
    if is_sparse(M):
        rest, top = M.data, np.repeat(abs(M).max(axis=1).toarray().ravel(), np.diff(M.indptr))
    else:
        rest, top = M, np.abs(M).max(axis=1, keepdims=True, initial=0)
    slices, step = [], _power_of_two(top)
    for _ in range(2):
        step = step / 2.0**bits
        slices.append(np.round(rest / step) * step)
        rest = rest - slices[-1]
    slices.append(rest)
    return [type(M)((part, M.indices, M.indptr), M.shape) for part in slices] if is_sparse(M) else slices
