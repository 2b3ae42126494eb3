"""Every command, its output and its exit status."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import COMMAND, on_terminal, record, run, strict_json
from pytest import approx
from shipped import PROBLEMS

import cvxc

FIT = "minimize sum_squares(X*theta - y)"
NEAREST = "parameter a nonneg; variable x; minimize (x - a)^2; cap: x <= 2; output twice = 2*x"
X, y = np.array([[1.0, 0], [1, 1], [1, 2], [1, 4]]), np.array([1.0, 2, 2, 6])
THETA = np.linalg.lstsq(X, y)[0]


@pytest.fixture(autouse=True)
def _folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("X.csv", X, delimiter=",", header="one,dose", comments="")
    np.save("y.npy", y)
    np.savez("all.npz", X=X, y=y, spare=1)
    Path("fit.cvx").write_text(FIT)


@pytest.mark.parametrize(
    "words",
    [
        ["fit.cvx", "X=X.csv", "y=y.npy"],
        ["X=X.csv", "--no-optimize", "fit.cvx", "--tolerance", "1e-7", "y=[1; 2; 2; 2*3]"],
        ["-e", FIT, "all.npz", "--plain"],
        ["all.npz", "fit.cvx", "--verbose"],
    ],
)
def test_ways_to_give_a_model_and_data(words):
    assert record("solve", *words)["variables"]["theta"] == approx(THETA, abs=1e-4)


def test_a_named_value_replaces_that_of_a_bare_file():
    assert record("solve", "fit.cvx", "y=[2; 2; 2; 2]", "all.npz")["variables"]["theta"] == approx([2, 0])


def test_the_report_names_what_was_read_inferred_and_found():
    report = run("solve", "fit.cvx", "X=X.csv", "y=y.npy").stdout
    assert "4 rows, 2 columns" in report and "`theta` is the variable" in report and "status: optimal" in report
    assert float(re.search(r"dose +(\S+)", report)[1]) == approx(THETA[1], rel=1e-5)


def test_json_is_one_strict_object():
    found = record("solve", "-e", NEAREST, "a=5")
    keys = "version status objective bound gap variables outputs duals labels warnings explanation stats"
    assert list(found) == keys.split()
    assert (found["version"], found["status"], found["objective"]) == (1, "optimal", approx(9))
    assert found["variables"] | found["outputs"] | found["duals"] == approx({"x": 2, "twice": 4, "cap": 6})
    assert record("solve", "-e", "variable x; minimize x", status=3)["objective"] is None


def test_the_solver_s_log_stays_out_of_the_json():
    words = [*COMMAND, "solve", "-e", NEAREST, "a=5", "--json", "--verbose", "--no-optimize"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert strict_json(done.stdout)["status"] == "optimal" and "Clarabel" in done.stderr


@pytest.mark.parametrize("command", [["solve"], ["check"], ["reduce"], ["sweep", "--over", "a=1:2"]])
def test_an_error_in_the_model_is_status_1(command):
    words = [*command, "-e", "variable x\nminimize sqrt(x)"]
    plain = run(*words, status=1)
    assert plain.stdout == "" and "not convex" in plain.stderr
    error = record(*words, status=1)["error"]
    assert (error["line"], error["column"], error["message"]) == (2, 10, plain.stderr.rstrip())


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["solve", "none.cvx"], "none.cvx"),
        (["solve", "fit.cvx", "X=none.csv", "y=y.npy"], "none.csv"),
        (["solve", PROBLEMS / "lasso.cvx", "lamda=1"], "did you mean `lambda`"),
        (["sweep", PROBLEMS / "lasso.cvx", "--over", "lamda=1:3"], "did you mean `lambda`"),
        (["sweep", PROBLEMS / "lasso.cvx", "--over", "lambda=1:3", "spare=1"], "never uses"),
        (["sweep", PROBLEMS / "lasso.cvx", "--over", "lambda=eye(2)"], "vector"),
        (["sweep", "-e", NEAREST, "--over", "a=[-1; -2]"], "is -1"),
        (["functions", "hubber"], "huber"),
        (["examples", "laso"], "did you mean `lasso`"),
    ],
)
def test_an_error_in_the_data_is_status_1(words, complaint):
    assert complaint in run(*words, status=1).stderr


@pytest.mark.parametrize(
    "line",
    [
        "solve",
        "solve all.npz",
        "solv fit.cvx",
        "solve fit.cvx X.csv",
        "solve fit.cvx y=",
        "solve fit.cvx y=1 y=2",
        "solve fit.cvx --tolerance 2",
        "solve fit.cvx --time-limit -1",
        "solve fit.cvx --out fit.txt",
        "solve fit.cvx --out theta=fit.npz",
        "sweep fit.cvx",
        "sweep fit.cvx --over a",
        "sweep fit.cvx --over a=1 --over a=2",
        "sweep fit.cvx --over a=1 a=2",
        "sweep fit.cvx --over a=1 --folds 3",
        "sweep fit.cvx --over a=1 --seed 0",
        "sweep fit.cvx --over a=1 --split X",
        "sweep fit.cvx --over a=1 --lowest s --highest s",
        "sweep fit.cvx --over a=1 --jobs 0",
        "sweep fit.cvx --over a=1 --jobs 2 --scheduler=",
    ],
)
def test_a_wrong_call_is_status_2(line):
    assert run(*line.split(), status=2).stdout == ""


def test_any_other_status_is_3():
    assert "cannot hold together" in run("solve", "-e", "variable x; x >= 1; x <= 0", status=3).stdout
    assert record("solve", "fit.cvx", "all.npz", "--time-limit", 0, status=3)["status"] == "stopped"


def test_out_may_be_repeated():
    run("solve", "fit.cvx", "X=X.csv", "y=y.npy", "--out", "a.npz", "--out", "a.json", "--out", "theta=theta.csv")
    assert np.load("a.npz")["theta"] == approx(THETA)
    assert strict_json(Path("a.json").read_text())["variables"]["theta"] == approx(THETA)
    rows = list(csv.reader(Path("theta.csv").read_text().splitlines()))[1:]
    assert {name: float(value) for name, value in rows} == approx({"one": THETA[0], "dose": THETA[1]})


def test_a_file_that_cannot_be_written_loses_neither_the_report_nor_the_status():
    assert "status: optimal" in run("solve", "fit.cvx", "all.npz", "--out", "thta=a.csv", status=1).stdout
    assert "theta" in record("solve", "fit.cvx", "all.npz", "--out", "thta=a.csv", status=1)["error"]["message"]
    assert "not written" in run("solve", "-e", "variable x; minimize x", "--out", "a.npz", status=3).stderr
    assert not list(Path().glob("a.*"))


def test_check():
    assert "a linear program" in run("check", "-e", "minimize norm1(X*theta - y)", "all.npz").stdout
    found = record("check", "fit.cvx", "all.npz")
    assert (found["class"], found["variables"]) == ("quadratic program", {"theta": [2, 1]})


@pytest.mark.parametrize("flags", [[], ["--plain"]])
def test_a_reduction_solves_to_the_same_optimum(flags):
    Path("reduced.cvx").write_text(text := run("reduce", "fit.cvx", "all.npz", *flags).stdout)
    assert record("solve", "reduced.cvx", "all.npz")["objective"] == approx(((X @ THETA - y) ** 2).sum())
    assert ("soc" in text) == bool(flags)
    assert record("reduce", "fit.cvx", "all.npz", *flags)["reduction"] == text


def test_functions():
    assert all(f"  {name}(" in run("functions").stdout for name in ("huber", "log_det", "standardize"))
    assert "Curvature: convex" in run("functions", "huber").stdout


def test_examples_are_listed_and_copied_with_their_data():
    listed = [line.split()[0] for line in run("examples").stdout.splitlines()]
    assert sorted(listed) == sorted(path.stem for path in PROBLEMS.rglob("*.cvx"))
    run("examples", "lasso")
    assert Path("data/CREDITS.md").exists()
    run("solve", "lasso.cvx")
    assert "diabetes" not in run("examples", "lasso_cv").stdout


def test_examples_overwrite_nothing():
    Path("lasso.cvx").write_text("mine")
    assert "lasso.cvx" in run("examples", "lasso", status=1).stderr
    assert Path("lasso.cvx").read_text() == "mine" and not Path("data").exists()


def test_sweep_goes_on_after_a_failing_point():
    words = ["sweep", "-e", NEAREST, "--over", "a=[-1; 1; 3]", "--highest", "twice"]
    found = record(*words, status=3)
    assert list(found) == ["version", "points", "score", "scores", "best", "warnings"]
    assert [point["status"] for point in found["points"]] == ["failed", "optimal", "optimal"]
    assert found["scores"] == [[None], [approx(2)], [approx(4)]]
    assert (found["best"]["parameters"], found["best"]["duals"]) == ({"a": 3}, {"cap": approx(2)})
    result = run(*words, status=3)
    assert "best: a = 3, with twice = 4" in result.stdout and "at a = -1" in result.stderr


def test_sweep_over_text():
    model = "output total = sum(X[:, column])"
    found = record("sweep", "-e", model, "X=X.csv", "--over", 'column=["one"; "dose"]')
    assert [(point["parameters"]["column"], point["outputs"]["total"]) for point in found["points"]] == [
        ("one", 4),
        ("dose", 7),
    ]


@pytest.mark.parametrize("split", [["--split", "X,y"], ["--split", "X", "--split", "y"]])
def test_leave_one_out_matches_its_closed_form(split):
    model = f"parameter X_test, y_test; {FIT}; output miss = sum(abs(X_test*theta - y_test))"
    found = record("sweep", "-e", model, "all.npz", *split, "--folds", 4, "--seed", 1, "--lowest", "miss")
    misses = np.abs(X @ THETA - y) / (1 - np.diag(X @ np.linalg.pinv(X)))
    assert found["scores"][0] == approx(misses[np.random.RandomState(1).permutation(4)])


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal and signals")
def test_a_long_solve_shows_progress_and_ctrl_c_is_status_130():
    model = "variable S(90, 90) psd; maximize sum(randn(90, 90, 0).*S); diag(S) == 1"
    with on_terminal("solve", "--no-optimize", "-e", model) as (process, read_until):
        read_until(re.compile(r"solving, \d+ s"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in read_until(None)
        assert process.wait(30) == 130


def test_solve_starts_without_what_only_other_commands_need():
    words = [sys.executable, "-X", "importtime", "-m", "cvxc", "solve", "-e", NEAREST, "a=1", "--json"]
    log = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "cvxc.cli" in imported
    assert not imported & {"cvxc.sweep", "cvxc.report.files", "distributed", "matplotlib", "pandas", "rich"}


def test_a_dual_that_cannot_be_stacked_is_not_dropped_in_silence():
    model = "variable x(3); minimize sum(x); low: x[1:k] >= k for k in 1:2; cap: x[3] >= 0"
    note = "dual(low) is skipped: the turns of `low` differ in shape, so their duals cannot be stacked"
    found = record("solve", "-e", model)
    assert (list(found["duals"]), found["warnings"]) == (["cap"], [note])
    assert note in run("solve", "-e", model).stdout
    assert "cannot be stacked" in run("solve", "-e", model, "--out", "dual(low)=low.csv", status=1).stderr
    assert note in cvxc.solve(model)._repr_html_()


def test_check_explains_each_part_even_of_a_refused_model():
    def parts(result):
        return [re.split(r"\s{2,}", line.strip()) for line in result.stdout.splitlines()]

    accepted = parts(run("check", "--explain", "-e", "variable x(3); minimize sum(abs(x - 1)); sqrt(x[2]) >= 1"))
    assert ["abs(x - 1)", "a vector of 3 entries", "nonnegative", "convex"] in accepted
    assert ["x - 1", "a vector of 3 entries", "any sign", "affine"] in accepted
    assert ["sqrt(x[2])", "a scalar", "nonnegative", "concave"] in accepted
    refused = parts(run("check", "--explain", "-e", "variable x; minimize x + sqrt(abs(x))", status=1))
    assert ["sqrt(abs(x))", "a scalar", "nonnegative", "no known curvature"] in refused
    as_json = run("check", "--explain", "--json", "-e", "variable x; minimize log(x)", status=1).stdout
    assert json.loads(as_json).keys() == {"version", "error", "explanation"}
    geometric = parts(run("check", "--explain", "-e", "variable a positive, b positive; minimize a*b + 1/a; b >= 1"))
    assert ["a*b", "a scalar", "nonnegative", "log-log affine"] in geometric


def test_a_load_on_the_command_line_says_how_it_read_the_file():
    printed = run("solve", "-e", "output n = rows(S)", 'S=load("X.csv", footer=1)').stdout
    assert "read X.csv as S: 3 rows, 2 columns" in printed
