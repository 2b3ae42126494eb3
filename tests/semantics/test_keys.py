"""Groups, joins and `where` agree with pandas and with the loops that they stand for, and keys are never mispaired."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax
from support import assert_optimum, optimum, refusal, value

import cvxc


def long_table(seed, rows=23):
    rng = np.random.default_rng(seed)
    keys = {"k": rng.choice(["n", "s", "e", "w"], rows, p=[0.4, 0.3, 0.2, 0.1]), "t": rng.integers(1, 3, rows)}
    return pd.DataFrame({**keys, "a": rng.uniform(1, 2, rows), "b": rng.normal(size=rows)})


AGGREGATES = {
    "sum({})": np.sum,
    "mean({})": np.mean,
    "max({})": np.max,
    "min({})": np.min,
    "median({})": np.median,
    "norm1({})": lambda x: np.abs(x).sum(),
    "norm2({})": np.linalg.norm,
    "sum_squares({})": lambda x: x @ x,
    "log_sum_exp({})": logsumexp,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("call", AGGREGATES)
def test_groups_as_pandas_has_them(call, seed):
    D = long_table(seed)
    for keys in (["k"], ["t"], ["k", "t"]):
        by = "D[:, [" + ", ".join(f'"{key}"' for key in keys) + "]]"
        expected = D.groupby(keys, sort=False)[["a", "b"]].agg(lambda x: AGGREGATES[call](x.to_numpy()))
        solution = cvxc.solve("output g = " + call.format(f'D[:, ["a", "b"]], by={by}'), {"D": D})
        assert solution["g"] == pytest.approx(expected.to_numpy())
        assert solution.labels("g")[0] == [", ".join(map(str, np.atleast_1d(key))) for key in expected.index]
        across = value(call.format(f'D[:, ["a", "b"]]\', by={by}, dim=2'), {"D": D})
        assert across == pytest.approx(expected.to_numpy().T)


def test_functions_that_keep_their_rows():
    D = long_table(0)
    groups = D.groupby("k", sort=False).b
    for function, expected in {
        "cumsum": groups.cumsum(),
        "cummax": groups.cummax(),
        "diff": groups.diff().dropna(),
        "softmax": groups.transform(softmax),
        "argmax": groups.idxmax() + 1,
    }.items():
        assert value(f'{function}(D[:, "b"], by=D[:, "k"])', {"D": D}).ravel() == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("function", ["sum", "mean", "max", "norm1", "norm2", "sum_squares", "log_sum_exp"])
def test_groups_masks_and_explicit_selections_are_one_model(function, seed):
    data = {"D": (D := long_table(seed))}
    start = 'variable x(rows(D)); minimize sum_squares(x - D[:, "a"] - 2)\n'
    picks = ("; ".join(str(at + 1) for at in rows) for rows in D.groupby("k").indices.values())
    expected = optimum(start + "\n".join(f"{function}(x[[{rows}]]) <= 2.5" for rows in picks), data)
    assert_optimum(start + f'{function}(x, by=D[:, "k"]) <= 2.5', data, expected)
    assert_optimum(start + f'{function}(x[D[:, "k"] == k]) <= 2.5 for k in unique(D[:, "k"])', data, expected)


def test_groups_and_lookups_inside_loops():
    data = {"D": (D := long_table(1))}
    sums = D.groupby("k", sort=False)[["a", "b"]].sum().to_numpy()
    assert value('[sum(D[:, c], by=D[:, "k"])\' for c in ["a"; "b"]]', data) == pytest.approx(sums.T)
    source = 'variable X(rows(D), 2); minimize sum_squares(X); sum(X[:, j], by=D[:, "k"]) == j for j in 1:2'
    assert_optimum(source, data, 5 * (1 / D.groupby("k").size()).sum())
    lags = value("[lookup([5; 6; 7], by=[3; 1; 2], at=t - 1, default=-t) for t in 1:4]")
    assert lags.ravel().tolist() == [-1, 6, 7, 5]


@pytest.mark.parametrize(
    "balance",
    [
        'sum(x, by=A[:, "from"], over=N) <= 1',
        'sum(x[A[:, "from"] == n]) <= 1 for n in N',
        'sum(x[A[:, "from"] == n and A[:, "c"] > 0]) <= 1 for n in N',
        'sum(x[j] for j in 1:rows(A) if A[j, "from"] == n) <= 1 for n in N',
        'onehot(A[:, "from"])\'*x <= 1',
    ],
)
def test_memory_follows_the_rows_and_not_rows_times_keys(balance):
    names = np.array([f"n{at}" for at in range(3000)])
    data = {"A": pd.DataFrame({"from": np.tile(names, 4), "c": 1.0}), "N": names}
    tracemalloc.start()
    problem = cvxc.compile(f"N = M; variable x(rows(A)); maximize sum(x); {balance}", {"A": data["A"], "M": names})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # A table of true and false for all pairs would take 36 MB.
    assert problem.standard_form().A.nnz == 12000


LANES = pd.DataFrame({"plant": ["b", "b", "a", "c"], "id": [2, 2, 1, 3], "cost": [1.0, 2, 3, 4]})
SUPPLY = {"plant": ["c", "a", "b"], "supply": [5.0, 6, 7], "id": [3, 1, 2]}


@pytest.mark.parametrize("columns", [["plant", "supply", "id"], ["supply", "id", "plant"], ["id", "plant", "supply"]])
@pytest.mark.parametrize(
    "left",
    [
        'onehot(L[:, "plant"])\'*x',
        'onehot(L[:, "id"])\'*x',
        'sum(x, by=L[:, "plant"])',
        'max(x, by=L[:, "id"])',
        '[sum(x[L[:, "plant"] == p]) for p in unique(L[:, "plant"])]',
    ],
)
def test_keys_in_another_order_are_refused_in_whichever_column_they_are(left, columns):
    data = {"L": LANES, "S": pd.DataFrame(SUPPLY)[columns]}
    assert "another order" in str(refusal(f'variable x(rows(L)); maximize sum(x); {left} <= 2*S[:, "supply"]', data))


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ('sum(L[:, "cost"], by=L[:, "plant"]) - sum([1; 2; 3], by=["b"; "a"; "z"])', "agree only in part"),
        ('sum(L[:, "cost"], by=L[:, "plant"], over=["a"; "b"])', 'no key "c"'),
        ('sum(L[:, "cost"], by=L[:, "plant"], over=L[:, "plant"])', 'repeats the key "b", in rows 1 and 2'),
        ('max(L[:, "cost"], by=L[:, "plant"], over=["a"; "b"; "c"; "d"])', 'group "d"'),
        ('sum(L[:, "cost"], by=S[:, "plant"])', "4 rows, but"),
        ('sum(L[:, "cost"], over=S[:, "plant"])', "needs `by=`"),
        ('keyed(L, "plant")', 'repeats the key "b"'),
        ('pivot(L[:, "cost"], L[:, "plant"], L[:, "id"], default=0)', 'two values for ["b", "2"]'),
        ('pivot(L[:, "cost"], L[:, "plant"], L[:, "cost"])', "default=0"),
        ('lookup(S[:, "supply"], by=S[:, "id"], at=L[:, "id"] + 1)', 'no key "4"'),
        ('S[L[:, "id"], "supply"]', "lookup"),
        ('sum(L[:, "cost"], by=L[:, "id"])[1]', "a name or a position"),
        ('S[:, "supply"] - S2[:, "other"]', "another order"),
        ("0*[1; inf]", "no value"),
    ],
)
def test_refusals(expression, words):
    other = pd.DataFrame({"other": [1.0, 2, 3], "plant": ["a", "b", "c"]})
    data = {"L": LANES, "S": pd.DataFrame(SUPPLY)[["supply", "id", "plant"]], "S2": other}
    assert words in str(refusal(f"output e = {expression}", data))


def test_a_lag_within_one_table_is_no_change_of_order():
    D = pd.DataFrame({"day": ["mon", "tue", "wed"], "p": [1.0, 2, 4]})
    solution = cvxc.solve('p = D[:, "p"]; output a = p - p[end:-1:1]; output b = p[2:3]\'*p[1:2]', {"D": D})
    assert (solution["a"].tolist(), solution["b"], solution.warnings) == ([-3, 0, 3], 10, [])


@pytest.mark.parametrize(
    ("constraint", "warning"),
    [
        ('sum(x[L[:, "plant"] == p]) <= 1 for p in ["a"; "bb"]', 'never holds "bb"'),
        ('norm2(x[L[:, "plant"] == p]) <= 1 for p in ["a"; "bb"]', 'never holds "bb"'),
        ('sum(x[L[:, "id"] == k]) <= 1 for k in [1; 7]', "never holds 7"),
        ('sum(x[L[:, "id"] > 7]) <= 1', "no row meets"),
        ('sum(x[L[:, "id"] == k - 1]) <= 1 for k in 1:3', None),
        ('sum(x[L[:, "plant"] == p]) <= sum(x[["z"; "z"; "a"; "a"] == p]) + 1 for p in ["b"; "z"]', None),
    ],
)
def test_a_key_that_matches_nothing(constraint, warning):
    found = cvxc.solve(f"variable x(rows(L)); minimize sum_squares(x); {constraint}", {"L": LANES}).warnings
    assert len(found) == bool(warning) and all(warning in str(one) for one in found)


def test_a_loop_over_names_gives_them_to_its_duals():
    source = """variable X(["a"; "b"], 2); minimize sum_squares(X)
    floor: X[p, t] >= t for p in ["b"; "a"], t in 1:2
    output price = dual(floor)"""
    prices = cvxc.solve(source).to_pandas("price").to_dict()
    assert prices == pytest.approx({"b, 1": 2, "b, 2": 4, "a, 1": 2, "a, 2": 4})


@pytest.mark.parametrize(
    ("chosen", "spelt_out"),
    [
        ("sum(where(t > 1, abs(x[t-1] - x[t]), x[t]^2) for t in 1:4)", "x[1]^2 + norm1(diff(x))"),
        ("sum(where(t == 2, -log(x[t]), 0) for t in 1:4)", "-log(x[2])"),
        ("sum(where(t < 4, c[t+1], -1)*x[t] for t in 1:4)", "c[2:4]'*x[1:3] - x[4]"),
        ("sum(where(t < 3, where(t > 1, x[t-1], 0), exp(x[t-2])) for t in 1:4)", "x[1] + sum(exp(x[1:2]))"),
        ("sum(where(c > 0, -2*log(x), abs(x)))", "-2*log(x[2]) - 2*log(x[4]) + abs(x[1]) + abs(x[3])"),
        ("where(c > 0, log(c), 0)'*x", "log(2)*x[2] + log(3)*x[4]"),
        ("sum(where([c, -c] > 0, x, 2*[x, x]))", "3*sum(x) + x[3]"),
        ("where(length(c) > 4, x[5], x[4])", "x[4]"),
    ],
)
def test_where_evaluates_only_the_branch_that_is_taken(chosen, spelt_out):
    start = "c = [-1; 2; 0; 3]; variable x(4); minimize sum_squares(x + [1; 2; 3; 4]) + "
    assert_optimum(start + chosen, None, optimum(start + spelt_out), every_way=True)
