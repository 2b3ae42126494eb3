"""Random products, ratios and powers, in every role that a model has for them.

Whichever set of rules accepts one, its value and its domain are NumPy's, no sampled point beats its optimum, and it has
the shape that the class promises along random chords. `--fuzz N` runs N times as many.
"""

import random

import numpy as np
import pytest
from commands import record

import cvxc

LOW, HIGH = np.array([0.5, 0.2, 1.0]), np.array([2.0, 3.0, 4.0])
BOX = "\n".join(f"{low} <= {name} <= {high}" for name, low, high in zip("abc", LOW, HIGH, strict=True))
FORMS = [
    *["{} + {}", "{}*{}", "{}/{}"] * 3,
    *[f"{{}}^{power}" for power in (2, 3, 0.3, 0.5, 1.5, -1, -0.5)],
    *["{} - {}", "max({}, {})", "min({}, {})", "sqrt({})", "exp({})", "log({})", "abs({})", "3*{}", "{} + 1", "5 - {}"],
    *["{0}/({0} + 1)", "{1}*log(1 + {0}/{1})", "{1}*exp({0}/{1})", "{1}*({0}/{1} - 1)^2", "{}^0.4*{}^0.6"],
]
FUNCTIONS = {"max": np.maximum, "min": np.minimum, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "abs": np.abs}


def expression(rng, depth):
    if depth <= 0:
        return rng.choice(["a", "b", "c", "a", "b", "c", "(a + b)", "(c - b)", "2"])
    return f"({rng.choice(FORMS).format(*(expression(rng, depth - rng.choice([1, 1, 2])) for _ in range(2)))})"


def by_numpy(text, points):
    """NaN outside the domain."""
    with np.errstate(all="ignore"):
        values = eval(text.replace("^", "**"), FUNCTIONS | dict(zip("abc", points.T, strict=True)))
    return np.broadcast_to(values, len(points))


def assert_shape(kind, cost, points, share):
    """Along a chord, which a geometric program draws between logarithms, the middle is no worse than the class says."""
    ends = np.split(points, 2)
    middle = cost(np.sqrt(ends[0] * ends[1]) if kind == "geometric" else (ends[0] + ends[1]) / 2)
    first, second = map(cost, ends)
    most = (first + second) / 2 if kind == "convex" else np.maximum(first, second)
    inside = np.isfinite(first + second) & (np.maximum(first, second) <= np.nanquantile(cost(points), share))
    assert np.all(middle[inside] <= most[inside] + 1e-9 * (1 + abs(most[inside])))


def check_one(seed):
    """The verdict, or `None` for a model that is refused."""
    rng, points = random.Random(seed), np.random.default_rng(seed).uniform(LOW, HIGH, (4000, 3))
    text, side, attribute = expression(rng, rng.choice([1, 2, 2, 3])), rng.choice([1, -1]), rng.choice(["positive", ""])
    values = by_numpy(text, points)
    if (
        np.iscomplexobj(values)
        or not np.isfinite(values).any()
        or not 1e-4 < np.nanmax(values) - np.nanmin(values) < 1e5
    ):
        return None
    head = f"variable a {attribute}, b {attribute}, c {attribute}\n{BOX}\n"
    if is_constraint := rng.random() < 0.3:
        level = float(np.nanmedian(values))
        source, goal = f"{head}minimize a + 2*b + c\n{text} {'<=' if side > 0 else '>='} {level}", "a + 2*b + c"
        least = np.min(by_numpy(goal, points)[side * values <= side * level])
    else:
        source, goal = f"{head}{'minimize' if side > 0 else 'maximize'} {text}", text
        least = np.nanmin(side * values)
    print(source)
    try:
        solution = cvxc.solve(source)
    except cvxc.CvxError:
        return None
    assert solution.status not in ("infeasible", "unbounded")
    if not is_constraint:
        kind = record("check", "-e", source)["class"]
        other = "monotone" if "monotone" in kind else "convex"
        kind = next((one for one in ("geometric", "quasiconvex") if one in kind), other)
        # A ratio that changes sign, as Sharpe's does, has convex level sets only on its optimum's side of zero.
        # Likewise a difference is log-log concave only where it is positive.
        share = 0.05 if kind != "convex" and " - " in text else 1
        assert_shape(kind, lambda at: side * by_numpy(text, at), points, share)
    if solution.status == "optimal":
        # An optimum may lie on the edge of the domain, so the points around it count too.
        around = np.array([solution[name] for name in "abc"]) + 1e-9 * np.r_[[[0, 0, 0]], points[:50] - points.mean(0)]
        assert np.nanmin(abs(by_numpy(goal, around) - solution.objective)) < 1e-3 * (1 + abs(solution.objective))
        assert (1 if is_constraint else side) * solution.objective <= least + 1e-5 * (1 + abs(least))
        assert not is_constraint or np.nanmin(side * (by_numpy(text, around) - level)) < 1e-4 * (1 + abs(level))
    return solution.status


@pytest.mark.parametrize("batch", range(4))
def test_what_is_accepted_has_its_shape_and_its_optimum(batch, request):
    count = 30 * request.config.getoption("--fuzz")
    verdicts = [check_one(batch + 4 * turn) for turn in range(count)]
    assert verdicts.count("optimal") > max(count / 5, 0.85 * (count - verdicts.count(None)))
