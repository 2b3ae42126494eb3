"""Each function of the registry either takes complex arguments, and then agrees with NumPy, or refuses them."""

import itertools
import re

import numpy as np
import pytest
import scipy.linalg as sl
from support import optimum, refusal

import cvxc
from cvxc.atoms import BUILTINS

pytestmark = pytest.mark.filterwarnings("error::numpy.exceptions.ComplexWarning")

rng = np.random.RandomState(3)


def draw(*shape):
    return rng.randn(*shape) + 1j * rng.randn(*shape)


# No matrix but H is symmetric or Hermitian, so a transpose in place of an adjoint shows.
G = draw(3, 3)
COMPLEX = {
    "u": draw(3),
    "v": draw(3),
    "A": draw(3, 2),
    "B": draw(3, 2),
    "S": draw(3, 3),
    "H": G @ G.conj().T + np.eye(3),
}
REAL = {name: value.real for name, value in COMPLEX.items()}
eig, norm = np.linalg.eigvalsh, np.linalg.norm

AFFINE = {
    "real(A)": lambda A: A.real,
    "imag(A)": lambda A: A.imag,
    "conj(A)": lambda A: A.conj(),
    "A'": lambda A: A.conj().T,
    "A.'": lambda A: A.T,
    "Aᵀ": lambda A: A.T,
    "S*A": lambda S, A: S @ A,
    "A'*S": lambda A, S: A.conj().T @ S,
    "u'*v": lambda u, v: np.vdot(u, v),
    "u.*A": lambda u, A: u[:, None] * A,
    "A/(2 - 1i) - B": lambda A, B: A / (2 - 1j) - B,
    "S*diag(u)*A": lambda S, u, A: S @ np.diag(u) @ A,
    "[u, A; 1, 0, 2i]": lambda u, A: np.vstack([np.column_stack([u, A]), [1, 0, 2j]]),
    "sum(u[k]*S[k, :] for k in 1:3)": lambda u, S: u @ S,
    "sum(u[k]*S for k in 1:2)": lambda u, S: u[:2].sum() * S,
    "[A[k, 1] - k*u[k] for k in 2:3]": lambda A, u: A[1:, 0] - [2, 3] * u[1:],
    "sum(A, dim=1)": lambda A: A.sum(axis=0),
    "sum(u, by=[1; 2; 1])": lambda u: [u[0] + u[2], u[1]],
    "mean(A)": lambda A: A.mean(),
    "cumsum(A)": lambda A: A.cumsum(axis=0),
    "diff(A)": lambda A: np.diff(A, axis=0),
    "dot(u, v)": lambda u, v: np.vdot(u, v),
    "dot(A, B)": lambda A, B: np.vdot(A, B),
    "trace(S*H)": lambda S, H: np.trace(S @ H),
    "diag(S)": lambda S: np.diag(S),
    "diag(u)": lambda u: np.diag(u),
    "reshape(A, 2, 3)": lambda A: A.reshape(2, 3, order="F"),
    "vec(A)": lambda A: A.ravel("F"),
    "upper_tri(H)": lambda H: H[np.triu_indices(3, 1)],
    "kron(u, A)": lambda u, A: np.kron(u[:, None], A),
    "conv(u, v)": lambda u, v: np.convolve(u, v),
    "blkdiag(A, u)": lambda A, u: sl.block_diag(A, u[:, None]),
    "drop(A, 1)": lambda A: A[:, 1],
    "where([1; 2; 3] > 1, u, v)": lambda u, v: [v[0], u[1], u[2]],
    "lookup(u, by=[1; 2; 3], at=[3; 4], default=0)": lambda u: [u[2], 0],
    "pivot(u, [1; 1; 2], [1; 2; 1], default=0)": lambda u: [[u[0], u[1]], [u[2], 0]],
}
CONVEX = {
    "abs(A)": lambda A: abs(A),
    "abs(A).^2": lambda A: abs(A) ** 2,
    "abs(u').^3": lambda u: abs(u) ** 3,
    "A.*conj(A)": lambda A: abs(A) ** 2,
    "abs(1i*real(u))": lambda u: abs(u.real),
    "pow_abs(A, 1.5)": lambda A: abs(A) ** 1.5,
    "huber(A, 0.8)": lambda A: np.where(abs(A) < 0.8, abs(A) ** 2, 1.6 * abs(A) - 0.64),
    "berhu(u, 1)": lambda u: np.where(abs(u) < 1, abs(u), (abs(u) ** 2 + 1) / 2),
    "norm(u, 3)": lambda u: norm(u, 3),
    "norm(A, 1, dim=2)": lambda A: norm(A, 1, axis=1),
    "norm1(A)": lambda A: abs(A).sum(),
    "norm2(u')": lambda u: norm(u),
    "norm2(A, dim=1)": lambda A: norm(A, axis=0),
    "norm2(A, dim=2)": lambda A: norm(A, axis=1),
    "norm2(u, by=[1; 2; 1])": lambda u: [norm(u[::2]), abs(u[1])],
    "norm_inf(u)": lambda u: abs(u).max(),
    "norm_fro(A)": lambda A: norm(A),
    "mixed_norm(A, 2, 1)": lambda A: norm(A, axis=1).sum(),
    "sum_squares(A, dim=1)": lambda A: norm(A, axis=0) ** 2,
    "quad_over_lin(A, [1; 2; 3])": lambda A: norm(A, axis=1) ** 2 / [1, 2, 3],
    "var(A, dim=1, ddof=1)": lambda A: A.var(axis=0, ddof=1),
    "std(u)": lambda u: u.std(),
    "tv(u)": lambda u: abs(np.diff(u)).sum(),
    "tv(A)": lambda A: np.hypot(abs(np.diff(A[:, 0])), abs(A[:2, 1] - A[:2, 0])).sum(),
    "nnz(u.*[1; 0; 1])": lambda u: 2,
    "(u - v)'*(u - v)": lambda u, v: norm(u - v) ** 2,
    "sqrt(u'*u)": lambda u: norm(u),
    "trace(A*A')": lambda A: norm(A) ** 2,
    "sigma_max(A)": lambda A: norm(A, 2),
    "norm_nuc(A)": lambda A: norm(A, "nuc"),
    "lambda_max(H)": lambda H: eig(H)[-1],
    "-lambda_min(H)": lambda H: -eig(H)[0],
    "lambda_sum_largest(H, 2)": lambda H: eig(H)[1:].sum(),
    "-lambda_sum_smallest(H, 2)": lambda H: -eig(H)[:2].sum(),
    "matrix_frac(A, H)": lambda A, H: np.vdot(A, sl.solve(H, A)).real,
    "u'*inv(H)*u": lambda u, H: np.vdot(u, sl.solve(H, u)).real,
    "tr_inv(H)": lambda H: (1 / eig(H)).sum(),
    "trace(inv(H))": lambda H: (1 / eig(H)).sum(),
    "-log_det(H)": lambda H: -np.log(eig(H)).sum(),
    "-log(det(H))": lambda H: -np.log(eig(H)).sum(),
    "-det_rootn(H)": lambda H: -(eig(H).prod() ** (1 / 3)),
    "-det(H)^(1/3)": lambda H: -(eig(H).prod() ** (1 / 3)),
    "-trace_sqrtm(H)": lambda H: -np.sqrt(eig(H)).sum(),
}
OF_DATA = {
    "quad_form(u, S)": lambda u, S: np.vdot(u, S @ u),
    "angle(A)": lambda A: np.angle(A),
    "exp(A) + sin(A) + cos(B) + tan(B) + tanh(A)": lambda A, B: (
        np.exp(A) + np.sin(A) + np.cos(B) + np.tan(B) + np.tanh(A)
    ),
    "log(A + 9) + log2(A + 9) + log10(A + 9)": lambda A: np.log(A + 9) + np.log2(A + 9) + np.log10(A + 9),
    "sqrt(A + 9) + square(A) + power(A + 9, 1.5) + (A + 9).^B": lambda A, B: (
        (A + 9) ** 0.5 + A**2 + (A + 9) ** 1.5 + (A + 9) ** B
    ),
    "A./B": lambda A, B: A / B,
    "prod(u) + det(S)": lambda u, S: u.prod() + np.linalg.det(S),
    "inv(S) + expm(S) + matrix_power(S, 2)": lambda S: sl.inv(S) + sl.expm(S) + S @ S,
    "solve(S, A)": lambda S, A: sl.solve(S, A),
    "pinv(A)": lambda A: sl.pinv(A),
    "sqrtm(H)": lambda H: sl.sqrtm(H),
    "chol(H)": lambda H: np.linalg.cholesky(H),
    "eigvecs(H)*diag(eig(H))*eigvecs(H)'": lambda H: H,
    "svd(A)": lambda A: sl.svdvals(A),
    "[A'*null(A'); rank(u*u')]": lambda A, u: [0, 0, 1],
    "[spectral_radius(S); spectral_abscissa(S)]": lambda S: [abs(sl.eigvals(S)).max(), sl.eigvals(S).real.max()],
    "toeplitz(u)": lambda u: sl.toeplitz(u),
    "sparse([1; 2; 2], [1; 2; 1], u, 2, 2)'": lambda u: np.conj([[u[0], u[2]], [0, u[1]]]),
    "table(first=u, second=v)": lambda u, v: np.column_stack([u, v]),
    "complete(A)*rows(A)*cols(A)*length(u) + missing(A)": lambda A, u: 18 * A,
}


def arguments(reference):
    return reference.__code__.co_varnames[: reference.__code__.co_argcount]


def mixes(reference):
    """Each argument is real or complex."""
    names = arguments(reference)
    for kinds in itertools.product((COMPLEX, REAL), repeat=len(names)):
        yield {name: kind[name] for name, kind in zip(names, kinds, strict=True)}


def pinned(names, data):
    """Variables that are held at the values of the data, and the data that then remains."""
    lines = []
    for name in names:
        is_complex = np.iscomplexobj(data[name])
        attribute = ("symmetric", "hermitian")[is_complex] if name == "H" else "complex" * is_complex
        lines += [f"variable {name}({', '.join(map(str, data[name].shape))}) {attribute}", f"{name} == {name}_0"]
    return "\n".join(lines), {f"{name}_0" if name in names else name: value for name, value in data.items()}


def test_the_tables_cover_the_registry():
    called = set(re.findall(r"(\w+)\(", " ".join([*AFFINE, *CONVEX, *OF_DATA])))
    assert called == {name for name, function in BUILTINS.items() if function.takes_complex}


@pytest.mark.parametrize(("text", "reference"), (AFFINE | CONVEX | OF_DATA).items(), ids=[*AFFINE, *CONVEX, *OF_DATA])
def test_values(text, reference):
    for data in mixes(reference):
        found = cvxc.solve(f"output result = {text}", data)["result"]
        np.testing.assert_allclose(np.squeeze(found), reference(**data), atol=1e-12)
        assert text not in CONVEX or not np.iscomplexobj(found)


@pytest.mark.parametrize(("text", "reference"), AFFINE.items(), ids=AFFINE)
def test_affine_maps(text, reference):
    for values, name in itertools.product(mixes(reference), arguments(reference)):
        declarations, data = pinned([name], values)
        source = f"{declarations}\nf = {text}\nvariable y(rows(f), cols(f)) complex\ny == f"
        for one in source, cvxc.compile(source, data).reduction():
            np.testing.assert_allclose(cvxc.solve(one, data)["y"].squeeze(), reference(**values), atol=1e-7)


@pytest.mark.parametrize(("text", "reference"), CONVEX.items(), ids=CONVEX)
def test_rules(text, reference):
    for values in mixes(reference):
        declarations, data = pinned(list(values), values)
        source, expected = f"{declarations}\nminimize sum({text})", pytest.approx(np.sum(reference(**values)), rel=1e-5)
        assert optimum(source, data) == expected
        assert optimum(cvxc.compile(source, data, plain=True).reduction(), data) == expected


@pytest.mark.parametrize(
    "name", [name for name, one in BUILTINS.items() if not one.takes_complex and "([" in "".join(one.samples[:1])]
)
def test_other_functions_refuse(name):
    sample = BUILTINS[name].samples[0]
    if '"' in sample.partition("]")[0]:
        sample = re.sub(r"\[.*?\]", "[1; 2]", sample, count=1)
    assert "is complex" in str(refusal(f"output result = {sample.replace('([', '((1 + 1i)*[', 1)}"))
