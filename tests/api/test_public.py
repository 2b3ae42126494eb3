"""What is public stays for good. A change here is a change of promise, and belongs in docs/interface.md too."""

import inspect

import click

import cvxc
from cvxc.cli.commands import cli

SOLVE_OPTIONS = "tolerance=None, time_limit=None, optimize=True, verbose=False, clarabel_settings=None"


def public(thing):
    inherited = Exception if isinstance(thing, Exception) else tuple if isinstance(thing, tuple) else object
    return {name for name in dir(thing) if not name.startswith("_")} - set(dir(inherited))


def signature(function):
    bare = [one.replace(annotation=one.empty) for one in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))[1:-1]


def test_names():
    problem = cvxc.compile("variable x\nx >= 1\nx <= c", {"c": 0})
    solution, form = problem.solve(), problem.standard_form()
    conflict = solution.conflict()
    exported = {name for name in public(cvxc) if not inspect.ismodule(getattr(cvxc, name))}
    assert exported == set(cvxc.__all__) == {"compile", "solve", "Problem", "Solution", "CvxError"}
    for thing, names in [
        (problem, "solve sweep with_data reduction standard_form"),
        (solution, "status objective dual labels to_pandas evaluate warnings explanation conflict stats"),
        (problem.sweep({"c": [1]}), "solutions scores best table"),
        (form, "P q A b cones offset sign variables labels"),
        (conflict, "constraints minimal"),
        (conflict.constraints[0], "line label text entries"),
        (conflict.constraints[0].entries[0], "indices position"),
        (cvxc.CvxError("message"), "line column"),
    ]:
        assert public(thing) == set(names.split())
    assert form.cones[0]._fields == ("kind", "rows", "count", "exponents")
    assert list(type(solution.status)) == ["optimal", "inaccurate", "infeasible", "unbounded", "stopped", "failed"]


def test_arguments():
    problem = cvxc.compile("output a = 1")
    solution = problem.solve()
    folds = "split=None, folds=None, seed=0, lowest=None, highest=None, executor=None"
    for function, expected in [
        (cvxc.compile, "source, data=None, *, plain=False"),
        (cvxc.solve, f"source, data=None, *, plain=False, {SOLVE_OPTIONS}"),
        (problem.solve, f"*, start=None, {SOLVE_OPTIONS}"),
        (problem.sweep, f"over, *, {folds}, {SOLVE_OPTIONS}"),
        (problem.with_data, "data"),
        (problem.reduction, ""),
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
    model, solving = "-e --plain --json", "--tolerance --time-limit --no-optimize --verbose --plot"
    expected = {
        "solve": f"{model} {solving} --out",
        "sweep": f"{model} {solving} --over --split --folds --seed --lowest --highest --jobs --scheduler",
        "check": model,
        "reduce": model,
        "functions": "",
        "examples": "",
    }

    def flags(command):
        return {flag for one in command.params if isinstance(one, click.Option) for flag in one.opts}

    assert {name: flags(command) for name, command in cli.commands.items()} == {
        name: set(words.split()) for name, words in expected.items()
    }
    assert flags(cli) == {"--version"}
