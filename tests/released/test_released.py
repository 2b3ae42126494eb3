"""What users wrote and stored against each release still works.

Each folder here is one release, named by its commit, and never changes. It holds the models that the release shipped
(`problems/`), the checksums of the files in /problems/data that they load (`data.sha256`), results that it saved, and
what it gave for each observation (`expected.json`). An observation is a shipped model's name or a key of OBSERVATIONS.
To pin a later release, add its folder, and an observation for each call that it made public.
"""

import hashlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from shipped import PROBLEMS

import cvxc
from cvxc.cli.commands import cli

RELEASES = sorted(path.parent for path in Path(__file__).parent.rglob("expected.json"))
TABLE = PROBLEMS / "data" / "stackloss.csv"


def command(*words):
    result = CliRunner().invoke(cli, [*map(str, words), "--json"], catch_exceptions=False)
    return {**json.loads(result.stdout), "exit": result.exit_code}


def fit(release):
    return cvxc.compile(release / "fit.cvx", {"D": TABLE})


def unpickled_solution(release):
    return pickle.loads(pickle.dumps(fit(release).with_data({"lambda": 4}).solve(time_limit=60, optimize=True)))


def shipped_problem(release, name):
    solution = cvxc.solve(release / "problems" / f"{name}.cvx")
    return [str(solution.status), solution.objective]


def sweep_command(release):
    grid = "--over", "lambda=[0.1; 1; 10]", "--split", "D", "--lowest", "test_rmse"
    found = command("sweep", release / "problems" / "lasso_cv.cvx", *grid, "--folds", 3, "--seed", 1, "--jobs", 2)
    return [found["scores"], found["best"]["point"], found["best"]["score"], found["exit"]]


def prediction(release, saved):
    found = command("solve", release / "predict.cvx", release / saved, f"D={TABLE}")
    return [found["outputs"], found["exit"]]


def saved_table(release):
    return command("solve", "-e", 'output a = t["airflow"]', f"t={release / 'theta.csv'}")["outputs"]


def solve_command(release):
    found = command("solve", release / "fit.cvx", f"D={TABLE}", "lambda=3", "--tolerance", 1e-7, "--no-optimize")
    return [found[key] for key in ("status", "objective", "variables", "duals", "labels", "exit")]


def check_command(release):
    found = command("check", release / "fit.cvx", f"D={TABLE}", "--plain")
    return [found["variables"], found["parameters"]["D"], found["exit"]]


def error_report(_):
    found = command("check", "-e", "variable x\nminimize sqrt(x)")
    return [found["error"]["line"], found["exit"]]


def solution_values(release):
    solution = unpickled_solution(release)
    return [solution["theta"], solution["b"], solution.dual("cap"), solution.labels("theta")]


def frames(release):
    solution = unpickled_solution(release)
    return [list(solution.to_pandas("theta").index), list(solution.to_pandas("used")["name"])]


def reduction(release):
    return cvxc.solve(fit(release).reduction().replace("parameter D\n", ""), {"D": TABLE}).objective


def standard_form(_):
    form = cvxc.compile("variable x(2); maximize x[1]; k: sum(x) <= 1; x >= 0").standard_form()
    return [form.sign, form.q, form.A.shape, form.variables["x"], form.cones[0].kind, len(form.labels["k"])]


def conflict(_):
    found = cvxc.solve("variable x(2)\nx[2] >= 1\nk: x <= 0").conflict()
    return [found.minimal, [[one.line, one.label] for one in found.constraints]]


def sweep_table(release):
    table = fit(release).sweep({"lambda": [1, 10]}, lowest="total").table()
    return [list(table["lambda"]), list(table["objective"]), list(table["total"])]


def column_names(_):
    return cvxc.solve('output a = log(D)[1, "airflow"]; output b = (D[:, "airflow"].^2)[1]', {"D": TABLE})["a"]


OBSERVATIONS = {
    "sweep": sweep_command,
    "fit.npz": lambda release: prediction(release, "fit.npz"),
    "fit.json": lambda release: prediction(release, "fit.json"),
    "theta.csv": saved_table,
    "solve": solve_command,
    "check": check_command,
    "error": error_report,
    "solution": solution_values,
    "frames": frames,
    "evaluate": lambda release: unpickled_solution(release).evaluate("row*theta", {"row": [[1, 2, 3]]}),
    "reduction": reduction,
    "form": standard_form,
    "conflict": conflict,
    "table": sweep_table,
    "names": column_names,
}


def expectations(release):
    return json.loads((release / "expected.json").read_text("utf-8"))


def assert_agrees(found, expected):
    """A later release may add keys to a JSON object, and may differ by rounding."""
    if isinstance(expected, dict):
        for key in expected:
            assert_agrees(found[key], expected[key])
    elif isinstance(expected, list):
        assert isinstance(found, list)
        for pair in zip(found, expected, strict=True):
            assert_agrees(*pair)
    else:
        assert found == (pytest.approx(expected, rel=1e-5, abs=1e-7) if isinstance(expected, float) else expected)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A copy of each release's folder, with the data beside its problems."""
    root = tmp_path_factory.mktemp("released")
    for release in RELEASES:
        shutil.copytree(release, root / release.name)
        shutil.copytree(PROBLEMS / "data", root / release.name / "problems" / "data")
    return root


@pytest.mark.parametrize(
    ("release", "name", "expected"),
    [
        pytest.param(release.name, name, expected, id=f"{release.name}-{name}")
        for release in RELEASES
        for name, expected in expectations(release).items()
    ],
)
def test_it_gives_what_the_release_gave(installed, release, name, expected):
    folder = installed / release
    found = OBSERVATIONS[name](folder) if name in OBSERVATIONS else shipped_problem(folder, name)
    assert_agrees(json.loads(json.dumps(found, default=lambda array: np.asarray(array).tolist())), expected)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_data_files_are_those_that_the_release_shipped(release):
    for checksum, name in map(str.split, (release / "data.sha256").read_text("utf-8").splitlines()):
        text = (PROBLEMS / "data" / name).read_text("utf-8")  # as text, since a checkout may change the line ends
        assert hashlib.sha256(text.encode()).hexdigest() == checksum, name


def test_every_observation_and_every_frozen_problem_has_an_expectation():
    assert {name for release in RELEASES for name in expectations(release)} >= OBSERVATIONS.keys()
    for release in RELEASES:
        frozen = {path.stem for path in (release / "problems").rglob("*.cvx")}
        assert frozen == expectations(release).keys() - OBSERVATIONS.keys()


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_saved_list_of_all_entries_opens(release):
    written = [float(line.rpartition(",")[2]) for line in (release / "fit.csv").read_text("utf-8").splitlines()[1:5]]
    assert cvxc.solve('output a = t[1:4, "value"]', {"t": release / "fit.csv"})["a"].tolist() == written
