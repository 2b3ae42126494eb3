"""A column keeps its type and its spelling, from any source to a saved fit."""

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from commands import run
from support import refusal, value

import cvxc

CODES = {
    "zeros": ["0100", "100", "007"],
    "sections": ["1.1", "1.10", "2.5"],
    "long": ["9007199254740992", "9007199254740993", "12"],
    "mixed": ["1", "2", "3+"],
    "letters": ["A1", "B2", "100"],
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("codes", CODES.values(), ids=CODES)
def test_codes_stay_apart_and_keep_their_spelling(codes, suffix):
    D = pd.DataFrame({"v": np.arange(6.0), "k": codes * 2})
    {"csv": D.to_csv, "xlsx": D.to_excel, "parquet": D.to_parquet}[suffix](f"d.{suffix}", index=False)
    solution = cvxc.solve(f"""D = load("d.{suffix}"); output s = sum(D[:, "v"], by=D[:, "k"])
    output one = sum(D[D[:, "k"] == "{codes[1]}", "v"]); output n = cols(onehot(D[:, "k"]))""")
    assert solution.to_pandas("s").to_dict() == dict(zip(codes, [3, 5, 7], strict=True))
    assert (solution["one"], solution["n"]) == (5, 3)


@pytest.mark.parametrize("late", ["0100", "9007199254740993"])
def test_a_code_deep_in_a_large_file(late):
    keys = ["100" if late == "0100" else "90071992547"] * 40 + ["7"] * 400_000
    keys[250_000] = late
    write("d.csv", "k,v\n" + "".join(f"{key},1.25\n" for key in keys))
    sums = value('sum(load("d.csv")[:, "v"], by=load("d.csv")[:, "k"])')
    assert sums.ravel().tolist() == [50, 1.25 * 399_999, 1.25]


def test_a_padded_number_is_still_a_number():
    write("d.csv", "month,v\n02,5\n01,6\n10,7\n")
    solution = cvxc.solve("""D = load("d.csv"); m = D[:, "month"]; output twice = 2*m; output same = m
    output picked = (11:22)[m]; output january = D[m == 1, "v"]; output filled = sum(D[:, "v"], by=m, over=1:10)""")
    assert [solution[name].tolist() for name in ("twice", "same", "picked")] == [[4, 2, 20], [2, 1, 10], [12, 11, 20]]
    assert (solution["january"], solution["filled"][[0, 1, 9]].tolist()) == (6, [6, 5, 7])


def test_a_region_called_na():
    write("d.csv", "region,v\nEU,1\nNA,2\nNA,4\n,8\n")
    loop = 'variable x; minimize x; x >= sum(D[D[:, "region"] == r, "v"]) for r in unique(D[:, "region"])'
    assert "text=" in str(refusal(f'D = load("d.csv"); {loop}'))
    solution = cvxc.solve(f'D = load("d.csv", text="region"); {loop}')
    assert solution.objective == pytest.approx(6) and "1 missing cell" in str(solution.warnings[0])
    assert value('sum(load("d.csv")[:, "region"] == "NA" and load("d.csv")[:, "v"] < 8)') == 2
    assert 'no column "regoin"' in str(refusal('output D = load("d.csv", text="regoin")'))


@pytest.mark.parametrize("saved", ["fit.json", "fit.npz"])
@pytest.mark.parametrize(
    "levels", [["01", "02", "10"], ["true", "false", "maybe"], ["NA", "EU", "AS"], pd.Categorical([10, 2, 4])], ids=str
)
def test_new_rows_find_their_levels(levels, saved):
    D = pd.DataFrame({"k": levels, "y": [1.0, 2, 4]})
    D.to_parquet("train.parquet")
    D[:2].to_csv("new.csv", index=False)
    write(
        "m.cvx",
        """parameter D, D_test; E = encode(D[:, ["k"]]); variable t(cols(E)), b
        minimize sum_squares(E*t + b - D[:, "y"]); output guess = encode(D_test[:, ["k"]], D[:, ["k"]])*t + b""",
    )
    run("solve", "m.cvx", "D=train.parquet", "--out", saved)
    run("predict", saved, "D_test=new.csv", "--out", "guess=guess.csv")
    assert pd.read_csv("guess.csv")["guess"].to_numpy() == pytest.approx([1, 2])


def test_types_that_a_frame_states():
    D = pd.DataFrame(
        {"c": pd.Categorical([10, 4, 6]), "wait": pd.to_timedelta([36, 48, 6], "h"), "n": ["1", "2", "3+"]}
    )
    solution = cvxc.solve('output E = encode(D); output twice = 2*D[:, "c"]', {"D": D})
    assert solution.labels("E")[1] == ["c=6", "c=10", "wait", "n=2", "n=3+"]
    assert (solution["E"][:, 2].tolist(), solution["twice"].tolist()) == ([1.5, 2, 0.25], [20, 8, 12])
    assert value("length(unique(k))", {"k": pd.Series([2**60, 2**60 + 1])}) == 2
    assert value("length(unique(k))", {"k": np.array([2**60, 2**60 + 1])}) == 2


def test_dates_and_zones():
    stamps = ["2025-06-30 23:00+02:00", "2025-07-01 00:00+02:00", "2025-07-01 01:30+02:00"]
    assert value('t >= "2025-07-01"', {"t": stamps}).ravel().tolist() == [False, True, True]
    assert value('t >= "2025-06-30 23:00+00:00"', {"t": stamps}).ravel().tolist() == [False, False, True]
    assert "zone" in str(refusal('output k = days(t) >= days("2025-07-01")', {"t": stamps}))
    assert 24 * value('diff(days(["31.12.2020 23:00"; "31.12.2020 24:00:00"]))') == pytest.approx(1)


@pytest.mark.parametrize("first", [0, 1])
def test_a_narrower_libsvm_file_keeps_its_columns_in_place(first):
    write("train.svm", "".join(f"{at + 1} qid:7 {first + at}:1\n" for at in range(4)))
    write("test.svm", f"0 {first + 1}:1\n0 {first + 2}:1\n")
    solution = cvxc.solve("""X = load("train.svm", name="X"); parameter T(k, cols(X)) = load("test.svm", name="X")
    variable t(cols(X)); minimize sum_squares(X*t - load("train.svm", name="y"))
    output a = load("test.svm", name="X")*t; output b = T*t; output q = load("train.svm", name="qid")""")
    assert np.r_[solution["a"], solution["b"], solution["q"]] == pytest.approx([2, 3, 2, 3, 7, 7, 7, 7])


def test_parquet_indexes():
    pd.DataFrame({"a": [1.0, 2, 3]}, pd.RangeIndex(2005, 2000, -2)).to_parquet("years.parquet")
    assert cvxc.solve('output D = load("years.parquet")').labels("D")[0] == ["2005", "2003", "2001"]
    pyarrow.parquet.write_table(pyarrow.parquet.read_table("years.parquet").slice(1), "cut.parquet")
    assert cvxc.solve('output D = load("cut.parquet")').labels("D")[0] is None


def test_hints_that_work():
    write("printed.txt", "  start stop\nx 0 100\ny 100 105\n")
    assert "row names" in str(refusal('output D = load("printed.txt")'))
    assert value('load("printed.txt", header=true)["y", "stop"]') == 105
    write("fixed.txt", "year   rain   snow\n2001    3.5    1.0\n2002           2.0\n2003    4.5    0.5\n")
    assert "fixed widths" in str(refusal('output D = load("fixed.txt")'))
    write("marks.csv", "a,b\n1,-9999\n2,5\n-9900,6\n3,7\n")
    assert "missing=[-9900; -9999]" in str(cvxc.solve('output D = load("marks.csv")').warnings[0])
    solution = cvxc.solve('output n = rows(complete(load("marks.csv", missing=[-9900; -9999])))')
    (warning,) = solution.warnings
    assert solution["n"] == 2
    assert "left out 2 of the 4 rows" in warning
