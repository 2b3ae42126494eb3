"""The printed plain reduction of every atom and of every shipped problem."""

import numpy as np
import pytest
from samples import ATOMS, WITHOUT_CONE_FORM, Sample
from support import PROBLEMS, checked, optimum

import cvxc
from cvxc.atoms import BUILTINS, SECTIONS
from cvxc.classes.facts import Facts
from cvxc.model.convexity import CONVEX


def reduction_of(text):
    sample = Sample.of(text)
    for attribute in ("", "nonneg"):
        head = sample.declarations(attribute).replace("x0", "x").replace("x1", "y").replace("x2", "z")
        call = sample.call("x{}").replace("x0", "x").replace("x1", "y").replace("x2", "z")
        call, data = (
            call.replace("a1", "C").replace("a2", "E"),
            {" CE"[at]: sample.operands[at] for at in sample.constant},
        )
        analysis = checked(f"{head}e = {call}", data)
        if curvature := Facts(analysis).attributes(analysis.symbols["e"].value).curvature:
            break
    relation = f"{call} {'<=' if curvature & CONVEX else '>='} 1"
    return f"#### {relation}\n{cvxc.compile(head + relation, data, plain=True).reduction()}"


@pytest.mark.parametrize(
    "section",
    [one for one in SECTIONS if any(BUILTINS[name].source.__module__ == one.__name__ for name in ATOMS)],
    ids=lambda one: one.__name__,
)
def test_atoms(section, golden):
    names = [name for name in ATOMS if BUILTINS[name].source.__module__ == section.__name__]
    names = [name for name in names if name not in WITHOUT_CONE_FORM]
    samples = dict.fromkeys(text for name in names for text in BUILTINS[name].samples)
    golden(f"atoms/{section.__name__.rpartition('.')[2]}.txt", "\n\n".join(map(reduction_of, samples)))


@pytest.mark.parametrize("name", sorted(path.name for path in PROBLEMS.rglob("*.cvx")))
def test_problem(name, golden, monkeypatch):
    monkeypatch.chdir(PROBLEMS)  # so that data files are printed by their relative paths
    text = cvxc.compile(name, plain=True).reduction()
    golden(f"problems/{name}", text)
    # The filter's decibels are left off its objective.
    assert_solves_again(text, 10 ** (optimum(name) / 20) if name == "filter_low_delay.cvx" else optimum(name))


RULES = {  # Each has its optimum in closed form.
    "perspective": ("variable x, t; minimize t*exp(x/t); t >= 0; x == 2", 2 * np.e),
    "perspective_by_entries": ("variable w(2) nonneg; maximize sum(w.*log(1 + [1; 3]./w)); sum(w) == 2", 2 * np.log(3)),
    "product_of_powers": ("variable x nonneg, y nonneg; maximize x^0.3*y^0.7; x + y <= 1", 0.3**0.3 * 0.7**0.7),
    "ratio_of_powers": ("variable x nonneg, y nonneg; minimize x^3/y^2 + y; x == 2", 3 * 2 ** (1 / 3)),
    "product_at_least": ("variable x nonneg, y nonneg; minimize x + 4*y; x*y >= 1", 4),
    "division": ("variable x nonneg; maximize x/(x + 1) - x/4", 0.25),
    "schur_outer_product": ("variable X(2, 2) symmetric; variable x(2); minimize trace(X) - sum(x); X >> x*x'", -0.5),
    "schur_inverse": ("variable X(2, 2) symmetric; minimize trace(X); inv(X) << [2, 0; 0, 4]", 0.75),
    "ratio_at_most": ("variable x(2) nonneg; maximize x[1]; x[1]/(x[2] + 1) <= 2; x[2] <= 3", 8),
    "geometric": ("variable h positive, w positive; maximize h*w^2; h + w <= 3", 4),
    "quasiconvex_ratio": ("variable x nonneg; maximize sqrt(x)/(x + 4)", 0.25),
    "quasiconvex_level": ("variable a, x; maximize a; a*(x + 1) <= 3 - x; 0 <= x <= 1; x >= 0", 3),
}


@pytest.mark.parametrize("name", RULES)
def test_rule(name, golden):
    source, expected = RULES[name]
    text = cvxc.compile(source, plain=True).reduction()
    golden(f"rules/{name}.cvx", f"#### {source}\n{text}")
    assert optimum(source) == pytest.approx(expected, rel=1e-5)
    assert_solves_again(text, expected)


def assert_solves_again(text, expected):
    """A quasiconvex program's reduction gives back the optimal level, and a geometric one's gives a logarithm."""
    found = optimum(text, {"level": expected} if "quasiconvex program" in text else None)
    assert (np.exp(found) if "geometric program" in text else found) == pytest.approx(expected, rel=1e-5, abs=1e-6)
