"""Complex models: what is real, the attributes, the duals, every problem class, and results in every form."""

import json

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from support import assert_optimum, optimum, refusal

import cvxc

pytestmark = pytest.mark.filterwarnings("error::numpy.exceptions.ComplexWarning")

rng = np.random.RandomState(5)


def draw(*shape):
    return rng.randn(*shape) + 1j * rng.randn(*shape)


def hermitian(side):
    factor = draw(side, side)
    return factor @ factor.conj().T + np.eye(side)


A, a, b, R, H = draw(6, 3), draw(3), draw(6), hermitian(3), hermitian(3)
DATA = {"A": A, "a": a, "b": b, "R": R, "H": H}
DECLARED = "parameter A, a, b, R, H; variable w(3) complex; variable X(3, 3) hermitian; variable t\n"
CAPON = 1 / np.vdot(a, np.linalg.solve(R, a)).real


@pytest.mark.parametrize(
    "real",
    [
        "w'*R*w", "w'*inv(R)*w", "w'*A'*A*w", "quad_form(w, R)", "trace(R*X)", "diag(A*X*A')", "a'*X*a", "X[2, 2]",
        "X[1, 2] + X[2, 1]", "a'*w + w'*a", "1i*(a'*w - w'*a)", "w.*conj(w)", "t*(a'*inv(R)*a)", "t*exp(1i*pi)",
        "sum(conj(w[i])*R[i, j]*w[j] for i in 1:3, j in 1:3)", "t + null(a')[:, 1]'*(a*a')*null(a')[:, 1]*1",
        "[A[k, :]*X*A[k, :]' for k in 1:6]", "exp(trace(X))", "sqrt(w'*R*w)",
    ],
)  # fmt: skip
def test_what_is_always_real_needs_no_real(real):
    if "null" in real:
        real = real.removeprefix("t + ") + " <= t + 1; t"
    assert cvxc.solve(f"{DECLARED}{real} <= 1", DATA).status == "optimal"


@pytest.mark.parametrize(
    "unreal",
    [
        "a'*w", "w.'*R*w", "w'*(R + 1e-7i*eye(3))*w", "trace(A[1:3, :]*X)", "X[1, 2]", "(1 + 1e-10i)*t",
        "1e15*t + 1i*real(w[1])", "1i*pos(t - 100)", "t + 1e-20i", "[1e20*t; 1i]",
    ],
)  # fmt: skip
@pytest.mark.parametrize("statement", ["{} <= 1", "minimize sum({})", "maximize min({}, 1)"])
def test_a_true_imaginary_part_is_never_dropped(unreal, statement):
    if unreal.startswith("[") and "sum" in statement:
        return
    error = str(refusal(DECLARED + statement.format(unreal), DATA))
    assert "real(" in error and "abs(" in error


@pytest.mark.parametrize(
    "form",
    [
        "w'*R*w", "real(w'*R*w)", "quad_form(w, R)", "dot(w, R*w)", "(R*w)'*w", "sum_squares(chol(R)'*w)",
        "norm2(sqrtm(R)*w)^2", "sum(abs(sqrtm(R)*w).^2)", "sum(conj(w[i])*R[i, j]*w[j] for i in 1:3, j in 1:3)",
        "w'*(R - H)*w + w'*H*w", "trace(R*w*w')", "matrix_frac(w, inv(R))",
    ],
)  # fmt: skip
def test_spellings_of_a_hermitian_form(form):
    assert_optimum(f"parameter A, b, H; variable w(3) complex; minimize {form}; a'*w == 1", DATA, CAPON, every_way=True)


@pytest.mark.parametrize(
    ("attributes", "nearest"),
    [
        ("complex", lambda M: M),
        ("hermitian", lambda M: (M + M.conj().T) / 2),
        ("complex symmetric", lambda M: (M + M.T) / 2),
        ("hermitian symmetric", lambda M: (M + M.T).real / 2),
        ("complex diagonal", lambda M: np.diag(np.diag(M))),
        ("hermitian diagonal", lambda M: np.diag(np.diag(M).real)),
        ("complex lower_triangular", np.tril),
        ("hermitian psd", lambda M: _clipped(M, 0, np.inf)),
        ("complex psd", lambda M: _clipped(M, 0, np.inf)),
        ("hermitian nsd", lambda M: _clipped(M, -np.inf, 0)),
    ],
)
def test_attributes(attributes, nearest):
    data = {"M": draw(2, 3, 3)}
    distance = "sum_squares(X[k] - M[k])", "real(sum(conj(X[k]).*X[k] - 2*conj(M[k]).*X[k]))"
    for term in distance:
        source = f"variable X(2, 3, 3) {attributes}; minimize sum({term} for k in 1:2)"
        for text in source, cvxc.compile(source, data).reduction():
            np.testing.assert_allclose(cvxc.solve(text, data)["X"], [nearest(M) for M in data["M"]], atol=1e-4)


def _clipped(M, least, greatest):
    values, vectors = np.linalg.eigh((M + M.conj().T) / 2)
    return vectors * values.clip(least, greatest) @ vectors.conj().T


@pytest.mark.parametrize(
    ("source", "sign"),
    [
        ("variable w(3) complex; minimize norm1(A*w - b); c: H[1:2, :]*w == a[1:2] + E[1:2, 1]", -1),
        ("variable w(3); maximize -sum_squares(A*w - b); c: a'*w == 1 + E[1, 2]", 1),
        ("variable w(3) complex; minimize w'*R*w; c: A[k, :]*w == b[k] + E[k, 1] for k in 1:2", -1),
        ("variable X(3, 3) hermitian; minimize sum_squares(X); c: X >> H + E", 1),
        ("variable X(3, 3) hermitian; maximize trace(R*X); c: X << H + E", 1),
        ("variable t; minimize t; c: t*eye(3) >> H + E", 1),
        ("variable X(3, 3) symmetric; minimize trace(X*X); c: X >> H + E", 1),
        ("variable X(3, 3) hermitian; minimize trace(R*X); c: X >> a*a' + E; X >> -H", 1),
        ("variable X(3, 3) hermitian; minimize -log_det(X); c: X == H + E", -1),
    ],
)
def test_duals_are_slopes(source, sign):
    """The optimum moves by the real part of the dual's inner product with a change in the right side."""
    change = hermitian(3) - 5 * np.eye(3)
    problem = cvxc.compile(f"parameter A, a, b, R, H; {source}", DATA | {"E": 0 * change})
    dual = np.asarray(problem.solve().dual("c"))
    low, high = (problem.with_data({"E": step * change}).solve(tolerance=1e-9).objective for step in (-1e-4, 1e-4))
    moved = change if dual.ndim == 2 else change[:2, 0] if dual.ndim else change[0, 1]
    assert (high - low) / 2e-4 == pytest.approx(sign * np.vdot(dual, moved).real, rel=2e-3)


def test_a_real_matrix_beside_a_complex_variable_is_not_doubled():
    source = "variable z complex, S(2, 2) symmetric; minimize abs(z - 1i) + lambda_sum_largest(S, 2) - log_det(S)"
    assert optimum(source) == pytest.approx(2)


def test_schur_complements():
    source = "variable X(3, 3) hermitian, w(3) complex; minimize trace(X) - 2*real(a'*w); X >> w*w'"
    assert_optimum(source, {"a": a}, -np.vdot(a, a).real)
    assert_optimum(
        "variable X(3, 3) hermitian; minimize trace(X); inv(X) << R", {"R": R}, np.trace(np.linalg.inv(R)).real
    )
    source = "variable X(3, 3) hermitian; minimize trace(R*inv(X)) + trace(X)"
    assert_optimum(source, {"R": R}, 2 * np.sqrt(np.linalg.eigvalsh(R)).sum())


def test_a_ratio():
    source = "variable w(3) complex; maximize real(a'*w)/sqrt(w'*R*w); real(a'*w) >= 1; norm2(w) <= 9"
    assert optimum(source, {"a": a, "R": R}) == pytest.approx(CAPON**-0.5, rel=1e-5)


def test_a_count():
    solution = cvxc.solve("variable w(3) complex; minimize sum_squares(A*w - b); nnz(w) <= 1", {"A": A, "b": b})
    best = min(np.linalg.lstsq(A[:, [k]], b)[1][0] for k in range(3))
    assert solution.objective == pytest.approx(best, rel=1e-5) and np.count_nonzero(abs(solution["w"]) > 1e-7) == 1


def test_whole_numbers():
    solution = cvxc.solve("variable p integer, q integer; z = p + 1i*q; minimize abs(z - 2.4 + 0.7i); output best = z")
    assert solution["best"] == 2 - 1j


def test_a_function_that_a_problem_defines():
    source = "function away(z)\nvariable u complex\nminimize abs(z - u)\nabs(u) <= 1\nend\n"
    source += "variable w(3) complex; minimize sum(away(w[k]) for k in 1:3); w == 2*a"
    assert_optimum(source, {"a": a}, (abs(2 * a) - 1).clip(min=0).sum())


@pytest.mark.parametrize("seed", range(5))
def test_a_lasso_agrees_with_cvxpy_and_ignores_phases(seed):
    random = np.random.RandomState(seed)
    X, y = random.randn(8, 12) + 1j * random.randn(8, 12), random.randn(8) + 1j * random.randn(8)
    w = cp.Variable(12, complex=True)
    expected = cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) + 3 * cp.norm1(w))).solve(cp.CLARABEL)
    problem = cvxc.compile("variable w(12) complex; minimize sum_squares(X*w - y) + 3*norm1(w)", {"X": X, "y": y})
    for matrix in X, sp.csr_array(X), X * np.exp(1j * random.randn(12)):
        assert problem.with_data({"X": matrix}).solve().objective == pytest.approx(expected, rel=1e-6)


def test_data_may_turn_complex_and_back():
    problem = cvxc.compile("variable z complex; minimize abs(z - exp(1i*p) - q)", {"p": 0, "q": 1})
    for name, value in ("p", 0), ("p", 1), ("p", 0), ("q", 2), ("q", 2j), ("q", 3):
        problem = problem.with_data({name: value})
        solution = problem.solve()
        assert solution["z"] == pytest.approx(np.exp(1j * solution.evaluate("p")) + solution.evaluate("q"), abs=1e-6)


def test_verdicts_name_the_users_entries():
    conflict = cvxc.solve("variable z(2) complex\nz == [1; 2i]\nabs(z[2]) <= 1").conflict()
    assert [(one.line, [entry.position for entry in one.entries]) for one in conflict.constraints] == [
        (2, [(2,)]),
        (3, [()]),
    ]
    assert "`imag(z)`" in cvxc.solve("variable z complex; minimize imag(z); real(z) == 1").explanation


def test_i_and_j_stay_names():
    assert cvxc.solve("i = 2; j = 3; real = 4; output z = i*1i + j + real + real(1.5e1j)")["z"] == 7 + 2j


CELLS = [1 + 2j, 3 - 4j, -2.5, 0.5j, 1 - 1j]


@pytest.mark.parametrize(
    "text",
    [
        "z\n(1+2j)\n(3-4j)\n(-2.5+0j)\n0.5j\n(1-1j)\n",
        "1+2i\n3-4i\n-2.5\n0.5i\n1-i\n",
        "name,z\na,1 + 2i\nb,3 - 4i\nc,-2.5\nd,0 + 0.5i\ne,1.0 - 1.0im\n",
        "name;z\na;1+2i\nb;3-4i\nc;-2,5\nd;0,5i\ne;1-1I\n",
        " (1.0e+00+2.0e+00j)\n (3.0e+00+-4.0e+00j)\n (-2.5e+00+0.0e+00j)\n (0.0e+00+5.0e-01j)\n (1.0e+00-1.0e+00j)\n",
    ],
)
def test_cells(text, tmp_path):
    (path := tmp_path / "z.csv").write_text(text)
    found = cvxc.solve("output z = 1*Z[:, end]; output adjoint = Z[:, end]'", {"Z": path})
    assert found["z"].tolist() == CELLS == found["adjoint"][0].conj().tolist()


def test_files_and_frames(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.savez(tmp_path / "a.npz", A=A)
    scipy.io.savemat(tmp_path / "a.mat", {"A": A})
    scipy.io.mmwrite(tmp_path / "a.mtx", sp.coo_array(A), precision=17)
    np.savetxt(tmp_path / "a.txt", A)
    pd.DataFrame(A, columns=list("xyz")).to_csv(tmp_path / "a.csv", index=False)
    labelled = pd.DataFrame(A, columns=list("xyz")).assign(site=list("pqrstu"))[["site", *"xyz"]]
    for value in *tmp_path.iterdir(), A.tolist(), pd.DataFrame(A), labelled:
        np.testing.assert_allclose(cvxc.solve("output M = 1*A", {"A": value})["M"], A, err_msg=str(value))


def test_codes_that_look_complex_stay_keys():
    table = pd.DataFrame({"seat": ["2j", "3i", "2j"], "paid": [1, 2, 4]})
    assert cvxc.solve('output s = sum(T[:, "paid"], by=T[:, "seat"])', {"T": table}).labels("s") == [["2j", "3i"]]


FIT = """parameter A_new
variable w(3) complex
minimize sum_squares(A*w - b)
tie: sum(w) == 1i
output listed = table(name=["p"; "q"; "r"], w=w)
output power = w'*w
output predicted = A_new*w
"""


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_saved_results(suffix, tmp_path):
    solution = cvxc.solve(FIT, {"A": A, "b": b})
    solution.save(path := tmp_path / f"fit{suffix}")
    fit = cvxc.load(path)
    assert type(solution["power"]) is float and type(solution.dual("tie")) is complex
    np.testing.assert_array_equal(fit["w"], solution["w"])
    pd.testing.assert_frame_equal(fit.to_pandas("listed"), solution.to_pandas("listed"))
    np.testing.assert_allclose(fit.predict({"A_new": R})["predicted"], R @ solution["w"])
    if suffix == ".json":
        dual = solution.dual("tie")
        assert json.loads(path.read_text())["duals"]["tie"] == {"real": dual.real, "imag": dual.imag}


def test_a_written_table_reads_back(tmp_path):
    solution = cvxc.solve(FIT, {"A": A, "b": b})
    solution.save(path := tmp_path / "all.csv")
    values = cvxc.solve('output w = 1*T[1:3, "value"]', {"T": path})["w"]
    np.testing.assert_array_equal(values, solution["w"])


def test_the_standard_form_places_both_parts():
    form = cvxc.compile("variable X(2, 2) hermitian; minimize sum_squares(X - 1)").standard_form()
    assert form.variables["real(X)"].tolist() == [[0, 1], [1, 2]]
    assert form.variables["imag(X)"].tolist() == [[-1, 3], [3, -1]]
