"""What is public stays for good. A change here is a change of promise, and belongs in docs/interface.md too."""

import inspect

import click

import cvxc
from cvxc.cli.commands import cli
from cvxc.sklearn import ConvexClassifier, ConvexRegressor

SOLVE_OPTIONS = "tolerance=None, time_limit=None, optimize=True, verbose=False, clarabel_settings=None"


def public(thing):
    inherited = Exception if isinstance(thing, Exception) else tuple if isinstance(thing, tuple) else object
    return {name for name in dir(thing) if not name.startswith("_")} - set(dir(inherited))


def signature(function):
    bare = [one.replace(annotation=one.empty) for one in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))[1:-1]


def resampled():
    return cvxc.compile("parameter t; variable x; minimize sum_squares(x - y); output o = x*t", {"y": [1, 2, 4]})


def saved(folder):
    resampled().solve().save(folder / "fit.npz")
    return cvxc.load(folder / "fit.npz")


def test_names(tmp_path):
    problem = cvxc.compile("variable x\nx >= 1\nx <= c", {"c": 0})
    solution, form = problem.solve(), problem.standard_form()
    conflict, more = solution.conflict(), "conflict stats predict save plot slack dual_range derivative"
    exported = {name for name in public(cvxc) if not inspect.ismodule(getattr(cvxc, name))}
    assert signature(cvxc.load_ipython_extension) == "shell"
    assert exported == set(cvxc.__all__) == {"compile", "solve", "load", "Problem", "Solution", "CvxError"}
    for thing, names in [
        (problem, "solve sweep bootstrap with_data reduction latex standard_form"),
        (solution, f"status objective bound gap dual labels to_pandas evaluate warnings explanation {more}"),
        (saved(tmp_path), "status objective bound gap labels to_pandas predict"),
        (saved(tmp_path).predict({"t": 1}), "labels to_pandas warnings"),
        (resampled().bootstrap("y", draws=2), "table draws failed warnings"),
        (problem.sweep({"c": [1]}), "solutions scores best best_parameters table plot"),
        (form, "P q A b cones offset sign variables labels"),
        (conflict, "constraints minimal"),
        (conflict.constraints[0], "line label text entries shortfall"),
        (conflict.constraints[0].entries[0], "indices position"),
        (cvxc.CvxError("message"), "line column"),
    ]:
        assert public(thing) == set(names.split())
    assert form.cones[0]._fields == ("kind", "rows", "count", "exponents")
    assert list(type(solution.status)) == ["optimal", "inaccurate", "infeasible", "unbounded", "stopped", "failed"]


def test_arguments(tmp_path):
    problem = cvxc.compile("output a = 1")
    solution = problem.solve()
    folds = "split=None, folds=None, seed=0, lowest=None, highest=None"
    folds += ", stratify=None, groups=None, ordered=False, one_se=None, executor=None"
    for function, expected in [
        (cvxc.compile, "source, data=None, *, plain=False, relax=False"),
        (cvxc.solve, f"source, data=None, *, plain=False, relax=False, {SOLVE_OPTIONS}"),
        (problem.solve, f"*, start=None, {SOLVE_OPTIONS}"),
        (problem.sweep, f"over, *, {folds}, {SOLVE_OPTIONS}"),
        (problem.bootstrap, f"resample, *, draws=1000, groups=None, seed=0, executor=None, {SOLVE_OPTIONS}"),
        (resampled().bootstrap("y", draws=2).table, "level=0.95"),
        (resampled().bootstrap("y", draws=2).draws, "name"),
        (cvxc.load, "path"),
        (saved(tmp_path).predict, "data"),
        (solution.predict, "data"),
        (solution.save, "path"),
        (solution.plot, ""),
        (problem.sweep({}).plot, ""),
        (ConvexRegressor, "source, data=None"),
        (ConvexClassifier, "source, data=None"),
        (problem.with_data, "data"),
        (problem.reduction, ""),
        (problem.latex, "*, reduction=False"),
        (problem.standard_form, ""),
        (problem.sweep({}).table, ""),
        (solution.dual, "label"),
        (solution.labels, "name"),
        (solution.to_pandas, "name"),
        (solution.evaluate, "expression, data=None"),
        (solution.conflict, "time_limit=None"),
    ]:
        assert signature(function) == expected


def test_commands_and_flags():
    model, solving = "-e --plain --relax --json", "--tolerance --time-limit --no-optimize --verbose --plot"
    many = "--seed --group --jobs --scheduler --out"
    expected = {
        "solve": f"{model} {solving} --out",
        "sweep": f"{model} {solving} {many} --over --split --folds --lowest --highest --stratify --ordered --one-se",
        "bootstrap": f"{model} {solving} {many} --resample --draws --level",
        "predict": "--json --out",
        "check": f"{model} --explain",
        "reduce": model,
        "latex": f"{model} --reduction",
        "export": "-e --out",
        "functions": "",
        "examples": "",
        "lsp": "--stdio",
    }

    def flags(command):
        return {flag for one in command.params if isinstance(one, click.Option) for flag in one.opts}

    assert {name: flags(command) for name, command in cli.commands.items()} == {
        name: set(words.split()) for name, words in expected.items()
    }
    assert flags(cli) == {"--version"}
