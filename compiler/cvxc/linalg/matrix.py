"""The explicit linear map is dense on a few columns and sparse on the rest, so dense data is never listed by entry."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, wraps

import numpy as np
import scipy.sparse as sp

from cvxc.linalg.arrays import Floats, Ints, Mask, Sparse, as_dense, how_many, is_sparse

SMALL = 4096  # Up to this many entries, a dense array costs less than the bookkeeping of a sparse one.
_CHUNK = 65_536  # A temporary of this many entries stays in the cache.
# A sparse entry takes half as much memory again as a dense one, and several times as long in a product. So zeros are
# worth storing until they outnumber the other entries twice over, and dense data that is already stored is left so
# until they do seven times over.
_WORTH_FILLING, _WORTH_THINNING = 3, 8
_WORTH_REMEMBERING = 16  # With fewer rows or columns, copies of the vectors cost nearly as much as the product.
_NO_COLUMNS = np.empty(0, np.intp)


def _remembered(product: Callable[[Matrix, Floats], Floats]) -> Callable[[Matrix, Floats], Floats]:
    """A method, the verifier and the next solve ask for the same products, and each is a pass over the data."""

    @wraps(product)
    def recall(A: Matrix, vector: Floats) -> Floats:
        if A.dense.size < _CHUNK or min(A.dense.shape) < _WORTH_REMEMBERING:
            return product(A, vector)
        last = A.latest.get(product.__name__)
        if last is None or not np.array_equal(last[0], vector):
            last = A.latest[product.__name__] = vector.copy(), product(A, vector)
        return last[1].copy()

    return recall


class Matrix:
    """`dense` spread over the rising `columns`, plus `sparse`, which is CSR or absent. Never changed in place."""

    is_implicit = False

    def __init__(
        self,
        shape: tuple[int, int],
        dense: Floats | None = None,
        columns: Ints = _NO_COLUMNS,
        sparse: Sparse | None = None,
    ) -> None:
        self.shape, self.columns = shape, columns
        self.dense = np.empty((shape[0], 0)) if dense is None else dense
        self.sparse = sparse if sparse is not None and sparse.nnz else None
        self.latest: dict[str, tuple[Floats, Floats]] = {}  # These are the last vector of each product, and its result.

    @staticmethod
    def of(matrix: Floats | Sparse) -> Matrix:
        if is_sparse(matrix):
            return Matrix(matrix.shape, sparse=matrix.tocsr())
        return Matrix(matrix.shape, matrix, np.arange(matrix.shape[1]))

    @staticmethod
    def selection(picks: Ints, start: int, count: int, width: int) -> Matrix:
        """Row i picks column `start + picks[i]` out of `count` in a run; a pick of -1 gives a zero row."""
        shape = (len(picks), width)
        if len(picks) * count <= SMALL or count == 1:
            return Matrix(shape, (picks[:, None] == np.arange(count)).astype(float), np.arange(start, start + count))
        chosen = picks >= 0
        pointers = np.zeros(len(picks) + 1, np.int32)
        np.cumsum(chosen, out=pointers[1:])
        indices = (picks if pointers[-1] == len(picks) else picks[chosen]).astype(np.int32)
        indices += start
        return Matrix(shape, sparse=sp.csr_array((np.ones(len(indices)), indices, pointers), shape=shape))

    @property
    def entries(self) -> int:
        return int(self.dense.size + (0 if self.sparse is None else self.sparse.nnz))

    @property
    def dense_columns(self) -> Ints:
        return self.columns

    # Products with vectors

    @_remembered
    def __matmul__(self, x: Floats) -> Floats:
        product = self.dense @ x[self.columns]
        return product if self.sparse is None else product + self.sparse @ x

    @_remembered
    def adjoint(self, y: Floats) -> Floats:
        product = np.zeros(self.shape[1]) if self.sparse is None else self._transposed @ y
        product[self.columns] += y @ self.dense
        return product

    @_remembered
    def magnitude(self, x: Floats) -> Floats:
        product = np.zeros(self.shape[0]) if self.sparse is None else self._absolute @ x
        picked = x[self.columns]
        for rows in self._chunks():
            product[rows] += np.abs(self.dense[rows]) @ picked
        return product

    def adjoint_magnitude(self, y: Floats) -> Floats:
        product = np.zeros(self.shape[1]) if self.sparse is None else self._absolute_transposed @ y
        product[self.columns] += sum(y[rows] @ np.abs(self.dense[rows]) for rows in self._chunks())
        return product

    def adjoint_squares(self, y: Floats) -> Floats:
        product = np.zeros(self.shape[1]) if self.sparse is None else y @ self._squared
        product[self.columns] += sum(y[rows] @ self.dense[rows] ** 2 for rows in self._chunks())
        return product

    def largest_in_rows(self, x: Floats) -> Floats:
        largest, picked = np.zeros(self.shape[0]), x[self.columns]
        for rows in self._chunks():
            largest[rows] = (np.abs(self.dense[rows]) * picked).max(axis=1)
        if self.sparse is not None:
            np.maximum.at(largest, self._sparse_rows, self._absolute.data * x[self.sparse.indices])
        return largest

    @_remembered
    def largest_in_columns(self, y: Floats) -> Floats:
        largest, in_dense = np.zeros(self.shape[1]), np.zeros(len(self.columns))
        for rows in self._chunks():
            np.maximum(in_dense, (np.abs(self.dense[rows]) * y[rows, None]).max(axis=0), out=in_dense)
        largest[self.columns] = in_dense
        if self.sparse is not None:
            np.maximum.at(largest, self.sparse.indices, self._absolute.data * y[self._sparse_rows])
        return largest

    def _chunks(self) -> Iterator[slice]:
        step = max(1, _CHUNK // max(1, len(self.columns)))
        return (slice(at, at + step) for at in range(0, self.shape[0] if self.dense.size else 0, step))

    @cached_property
    def _transposed(self) -> Sparse:
        assert self.sparse is not None
        return self.sparse.T

    @cached_property
    def _absolute(self) -> Sparse:
        assert self.sparse is not None
        return self._with_data(np.abs(self.sparse.data))

    @cached_property
    def _absolute_transposed(self) -> Sparse:
        return self._absolute.T

    @cached_property
    def _squared(self) -> Sparse:
        assert self.sparse is not None
        return self._with_data(self.sparse.data**2)

    @cached_property
    def _sparse_rows(self) -> Ints:
        assert self.sparse is not None
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.sparse.indptr))

    def _with_data(self, data: Floats) -> Sparse:
        assert self.sparse is not None
        return sp.csr_array((data, self.sparse.indices, self.sparse.indptr), shape=self.shape)

    # New matrices

    def __abs__(self) -> Matrix:
        return Matrix(self.shape, np.abs(self.dense), self.columns, None if self.sparse is None else self._absolute)

    def take(self, rows: Ints) -> Matrix:
        source = self._fit_for(len(rows))
        sparse = None if source.sparse is None else source.sparse[rows]
        return Matrix((len(rows), self.shape[1]), source.dense.take(rows, axis=0), source.columns, sparse)

    def take_columns(self, kept: Mask) -> Matrix:
        inside, numbers = kept[self.columns], np.cumsum(kept) - 1
        dense = self.dense if inside.all() else self.dense.compress(inside, axis=1)
        shape, sparse = (self.shape[0], how_many(kept)), None
        if self.sparse is not None:
            at, index = np.flatnonzero(kept[self.sparse.indices]), self.sparse.indptr.dtype
            pointers = np.searchsorted(at, self.sparse.indptr).astype(index)
            sparse = sp.csr_array(
                (self.sparse.data[at], numbers[self.sparse.indices[at]].astype(index), pointers), shape
            )
        return Matrix(shape, dense, numbers[self.columns[inside]], sparse)

    def plus(self, other: Matrix) -> Matrix:
        """An implicit matrix keeps the sum apart."""
        return add([self, other])

    def widened(self, width: int) -> Matrix:
        """The same entries with room for another number of columns."""
        shape, old = (self.shape[0], width), self.sparse
        sparse = None if old is None else sp.csr_array((old.data, old.indices, old.indptr), shape=shape)
        return Matrix(shape, self.dense, self.columns, sparse)

    def scaled(self, factors: Floats | float) -> Matrix:
        """Each row times its factor, or all times one."""
        by_row = isinstance(factors, np.ndarray)
        dense, sparse = self.dense * (np.asarray(factors)[:, None] if by_row else factors), None
        if self.sparse is not None:
            spread = np.repeat(factors, np.diff(self.sparse.indptr)) if by_row else factors
            sparse = self._with_data(self.sparse.data * spread)
        return Matrix(self.shape, dense, self.columns, sparse)

    def premultiplied(self, left: Floats | Sparse) -> Matrix:
        shape = (left.shape[0], self.shape[1])
        if is_sparse(left):
            source = self._fit_for(shape[0])
            sparse = None if source.sparse is None else (left @ source.sparse).tocsr()
            return Matrix(shape, left @ source.dense, source.columns, sparse)
        side = len(self.columns)
        is_identity = self.shape[0] == side and side**2 <= SMALL and np.array_equal(self.dense, np.eye(side))
        parts = [Matrix(shape, left if is_identity else left @ self.dense, self.columns)]
        if self.sparse is not None:
            data, indices = self.sparse.data, self.sparse.indices
            only_scales = (np.diff(self.sparse.indptr) == 1).all() and (np.diff(indices) > 0).all()
            if only_scales:
                parts.append(Matrix(shape, left if (data == 1).all() else left * data, indices.astype(np.intp)))
            else:
                used = self._sparse_columns()
                parts.append(Matrix(shape, left @ self.sparse[:, used], used))
        return add(parts)

    def summed(self, groups: Ints, count: int) -> Matrix:
        """Row g of the result is the sum of the rows whose group is g."""
        rows = self.shape[0]
        if count == 1 and self.sparse is not None and self.shape[1] <= max(SMALL, self.sparse.nnz):
            row, used = self.adjoint(np.ones(rows)), self.used_columns
            return Matrix((1, self.shape[1]), row[None, used], used)
        if rows * count <= SMALL and self.sparse is None:
            return self.premultiplied((groups == np.arange(count)[:, None]).astype(float))
        return self.premultiplied(sp.csc_array((np.ones(rows), groups, np.arange(rows + 1)), (count, rows)).tocsr())

    def _fit_for(self, rows: int) -> Matrix:
        """This matrix, made sparse first if a result with `rows` rows would repeat its zeros many times."""
        grows = rows > self.shape[0] and rows * len(self.columns) > SMALL
        if grows and _WORTH_FILLING * how_many(self.dense) < self.dense.size:
            return Matrix(self.shape, sparse=self.to_sparse())
        return self

    def compacted(self) -> Matrix:
        """The same matrix with each entry stored once, and each part stored in the way that suits its density."""
        if self.sparse is None:
            sample = self.dense[:: max(1, self.shape[0] // 64)]  # A few dozen rows show the density.
            if self.dense.size > SMALL and _WORTH_THINNING * how_many(sample) < sample.size:
                return Matrix(self.shape, sparse=self.to_sparse())
            return self
        sparse = self.sparse
        if not (sparse.has_canonical_format and sparse.data.all()):
            sparse = sparse.copy()
            sparse.sum_duplicates()
            sparse.eliminate_zeros()
        tidy = Matrix(self.shape, self.dense, self.columns, sparse)
        if tidy.sparse is None:
            return tidy
        if self.shape[0] * len(tidy.used_columns) <= max(SMALL, 2 * tidy.entries):
            return Matrix(self.shape, tidy.to_dense(tidy.used_columns), tidy.used_columns)
        if len(self.columns) and np.isin(self.columns, tidy._sparse_columns()).any():
            return Matrix(self.shape, sparse=tidy.to_sparse())
        return tidy

    # Structure

    def _sparse_columns(self) -> Ints:
        if self.sparse is None:
            return _NO_COLUMNS
        if 50 * self.sparse.nnz < self.shape[1]:  # Sorting so few entries beats a pass over all columns.
            return np.unique(self.sparse.indices).astype(np.intp)
        seen = np.zeros(self.shape[1], bool)
        seen[self.sparse.indices] = True
        return np.flatnonzero(seen)

    @cached_property
    def used_columns(self) -> Ints:
        if self.sparse is None or not len(self.columns):
            return self.columns if self.sparse is None else self._sparse_columns()
        return np.union1d(self.columns, self._sparse_columns())

    @cached_property
    def singletons(self) -> tuple[Ints, Floats]:
        columns, values = np.full(self.shape[0], -1), np.zeros(self.shape[0])
        counts = np.zeros(self.shape[0], int) if self.sparse is None else np.diff(self.sparse.indptr)
        maybe = counts < 2
        if len(self.columns) > 1:  # Two columns rule out nearly every row of dense data.
            maybe &= (self.dense[:, 0] == 0) | (self.dense[:, -1] == 0)
        rows = np.flatnonzero(maybe)
        nonzero = self.dense[rows] != 0
        in_dense = nonzero.sum(axis=1)
        if (found := (in_dense == 1) & (counts[rows] == 0)).any():
            at = nonzero[found].argmax(axis=1)
            columns[rows[found]], values[rows[found]] = self.columns[at], self.dense[rows[found], at]
        if self.sparse is not None:
            rows = rows[(in_dense == 0) & (counts[rows] == 1)]
            at = self.sparse.indptr[rows]
            columns[rows], values[rows] = self.sparse.indices[at], self.sparse.data[at]
        return columns, values

    @cached_property
    def longest_sums(self) -> tuple[int, int]:
        if self.sparse is None:
            return len(self.columns), self.shape[0]
        in_columns = self.shape[0] if len(self.columns) else np.bincount(self.sparse.indices).max()
        return len(self.columns) + int(np.diff(self.sparse.indptr).max()), int(in_columns)

    def gram(self, weights: Floats) -> Floats:
        before, gram = self.latest.get("gram", (_NO_COLUMNS, None))
        if gram is not None and np.array_equal(before, weights):
            return gram
        if gram is not None and before.any() and not np.ptp(before) and not np.ptp(weights):
            return gram * float(weights[0] / before[0])
        gram = self._gram(weights)
        self.latest["gram"] = weights, gram
        return gram

    @property
    def gram_weights(self) -> Floats | None:
        return self.latest["gram"][0] if "gram" in self.latest else None

    def _gram(self, weights: Floats) -> Floats:
        same = bool(len(weights)) and weights.min() == weights.max()
        if same:
            inner = self.dense.T @ self.dense
            inner *= weights[0]
        else:
            inner, roots = np.zeros((len(self.columns),) * 2), np.sqrt(weights)
            live, step = np.flatnonzero(weights), max(4 * len(self.columns), _CHUNK // max(1, len(self.columns)))
            for at in range(0, len(live), step):
                rows = _run(live[at : at + step])
                part = self.dense[rows] * roots[rows, None]
                inner += part.T @ part
        if self.sparse is None:
            return inner
        rest, transposed = self._used_sparse
        weighted = sp.csr_array(
            (transposed.data * weights[transposed.indices], transposed.indices, transposed.indptr), transposed.shape
        )
        gram: Floats = (weighted @ rest).toarray()
        cross, places = weighted @ self.dense, np.searchsorted(self.used_columns, self.columns)
        gram[:, places] += cross
        gram[places, :] += cross.T
        gram[np.ix_(places, places)] += inner
        return gram

    @cached_property
    def _used_sparse(self) -> tuple[Sparse, Sparse]:
        assert self.sparse is not None
        rest = self.sparse if len(self.used_columns) == self.shape[1] else self.sparse[:, self.used_columns]
        return rest, rest.T.tocsr()

    def equals(self, other: object) -> bool:
        if not isinstance(other, Matrix) or (self.shape, self.entries) != (other.shape, other.entries):
            return False
        if not (np.array_equal(self.columns, other.columns) and np.array_equal(self.dense, other.dense)):
            return False
        if self.sparse is None or other.sparse is None:
            return True
        parts = ((getattr(self.sparse, name), getattr(other.sparse, name)) for name in ("indptr", "indices", "data"))
        return all(np.array_equal(*pair) for pair in parts) or not (self.sparse != other.sparse).nnz

    # Other formats

    def explicit(self) -> Matrix:
        return self

    def stored(self) -> Floats | Sparse:
        """As one array, which is sparse if any part is."""
        return self.to_dense() if self.sparse is None and 2 * len(self.columns) >= self.shape[1] else self.to_sparse()

    def triplets(self) -> tuple[Ints, Ints, Floats]:
        """Rows, columns and values. The dense part goes column by column, so that CSC is quick to make."""
        count = self.shape[0]
        rows = np.tile(np.arange(count, dtype=np.int32), len(self.columns))
        columns, values = np.repeat(self.columns.astype(np.int32), count), self.dense.T.ravel()
        if not values.all():
            kept = values != 0
            rows, columns, values = rows[kept], columns[kept], values[kept]
        if self.sparse is None:
            return rows, columns, values
        rest = self._sparse_rows, self.sparse.indices, self.sparse.data
        if not len(values):
            return rest
        return np.concatenate([rows, rest[0]]), np.concatenate([columns, rest[1]]), np.concatenate([values, rest[2]])

    def to_sparse(self) -> Sparse:
        if not self.dense.size:
            return sp.csr_array(self.shape) if self.sparse is None else self.sparse
        (rows, width), has_zeros = self.dense.shape, not self.dense.all()
        entries = (
            self.dense.ravel(),
            np.tile(self.columns.astype(np.int32), rows),
            np.arange(rows + 1, dtype=np.int32) * width,
        )
        part = sp.csr_array(entries, shape=self.shape, copy=has_zeros)
        if has_zeros:
            part.eliminate_zeros()
        return part if self.sparse is None else part + self.sparse

    def to_dense(self, columns: Ints | None = None) -> Floats:
        """All columns as an array, or the rising `columns`, which hold all the used ones."""
        width = self.shape[1] if columns is None else len(columns)
        if self.sparse is None and len(self.columns) == width:
            return self.dense
        if self.sparse is None:
            result = np.zeros((self.shape[0], width))
        else:
            result = (self.sparse if width == self.shape[1] else self.sparse[:, columns]).toarray()
        result[:, _run(self.columns if columns is None else np.searchsorted(columns, self.columns))] += self.dense
        return result


def _run(positions: Ints) -> Ints | slice:
    """Rising positions as a slice if they have no gaps, which NumPy copies several times faster."""
    if len(positions) and positions[-1] - positions[0] + 1 == len(positions):
        return slice(positions[0], positions[-1] + 1)
    return positions


def _all_columns(parts: Sequence[Matrix]) -> Ints:
    distinct = list({id(part.columns): part.columns for part in parts if len(part.columns)}.values())
    if len(distinct) < 2:
        return distinct[0] if distinct else _NO_COLUMNS
    merged = np.sort(np.concatenate(distinct), kind="stable")  # This merges sorted runs, which `np.unique` does not.
    return merged[np.diff(merged, prepend=-1) > 0]


def _from_triplets(shape: tuple[int, int], pieces: Sequence[tuple[Ints, Ints, Floats]]) -> Sparse:
    rows, columns, values = map(np.concatenate, zip(*pieces, strict=True))
    return sp.csr_array((values, (rows, columns)), shape=shape)


def add(parts: Sequence[Matrix]) -> Matrix:
    shape, parts = parts[0].shape, [part for part in parts if part.entries]
    if len(parts) < 2:
        return parts[0] if parts else Matrix(shape)
    if implicit := next((part for part in parts if part.is_implicit), None):
        return implicit.plus(add([part for at, part in enumerate(parts) if at != parts.index(implicit)]))
    with_dense, columns = [part for part in parts if part.dense.size], _all_columns(parts)
    dense = with_dense[0].dense if len(with_dense) == 1 else np.zeros((shape[0], len(columns)))
    for part in with_dense if len(with_dense) > 1 else ():
        dense[:, _run(np.searchsorted(columns, part.columns))] += part.dense
    rests = [part for part in parts if part.sparse is not None]
    sparses: list[Sparse] = [part.sparse for part in rests]
    if len(rests) > 3:  # Adding them in turn would copy the growing sum each time.
        pieces = [(part._sparse_rows, csr.indices, csr.data) for part, csr in zip(rests, sparses, strict=True)]
        sparses = [_from_triplets(shape, pieces)]
    return Matrix(shape, dense, columns, sum(sparses[1:], sparses[0]) if sparses else None)


def stack(parts: Sequence[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    ends = np.cumsum([part.shape[0] for part in parts])
    shape, columns = (int(ends[-1]), parts[0].shape[1]), _all_columns(parts)
    if shape[0] * len(columns) > max(SMALL, _WORTH_FILLING * sum(part.dense.size for part in parts)):
        if len(parts) > 50:  # A sparse matrix for each part would cost more than the entries do.
            pieces = [(part.triplets(), np.int32(end - part.shape[0])) for end, part in zip(ends, parts, strict=True)]
            moved = [(rows + start, columns, values) for (rows, columns, values), start in pieces]
            return Matrix(shape, sparse=_from_triplets(shape, moved))
        return Matrix(shape, sparse=sp.vstack([part.to_sparse() for part in parts], format="csr"))
    dense, counts = np.zeros((shape[0], len(columns))), np.zeros(shape[0] + 1, np.int32)
    for end, part in zip(ends, parts, strict=True):
        if part.dense.size:
            dense[end - part.shape[0] : end, _run(np.searchsorted(columns, part.columns))] = part.dense
        if part.sparse is not None:
            counts[end - part.shape[0] + 1 : end + 1] = np.diff(part.sparse.indptr)
    if not (rests := [part.sparse for part in parts if part.sparse is not None]):
        return Matrix(shape, dense, columns)
    data, indices = np.concatenate([csr.data for csr in rests]), np.concatenate([csr.indices for csr in rests])
    return Matrix(shape, dense, columns, sp.csr_array((data, indices, np.cumsum(counts, dtype=np.int32)), shape))


def embedded(inner: Floats | Sparse, columns: Ints, width: int) -> Floats | Sparse:
    """A symmetric matrix on the rising `columns`, as one of side `width`."""
    if width**2 <= SMALL or (not is_sparse(inner) and width <= 2 * len(columns)):
        if len(columns) == width:
            return as_dense(inner)
        P = np.zeros((width, width))
        P[np.ix_(columns, columns)] = as_dense(inner)
        return P
    entries = sp.coo_array(inner)
    return sp.csr_array((entries.data, (columns[entries.row], columns[entries.col])), shape=(width, width))
