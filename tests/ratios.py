"""Ratios and limits whose best values have closed forms, attained or not, at many scales."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from known import Known, pick
from restated import unimodular


class Ratio(NamedTuple):
    top: str
    bottom: str
    constraints: list
    best: float  # This is infinite if the ratio improves along a ray without end.
    attained: bool = True


def _numbers(rng, count):
    """Positive numbers, which are all near one, or spread from 1e-3 to 1e3, or from 1e-6 to 1e6."""
    spread = pick(rng, 0, 0, 3, 6)
    return [float(f"{rng.uniform(0.3, 3):.3f}e{rng.integers(-spread, spread + 1)}") for _ in range(count)]


def _range(rng, x, high):
    """A box or a half-line, and its end."""
    return pick(rng, (f"0 <= {x} <= {high}", high), (f"{x} >= 0", math.inf))


def _linear(rng, x, y, edge=False):
    """The least value is at a vertex or at the end of a ray. With `edge`, the denominator alone can be zero."""
    numbers = np.array(_numbers(rng, 8))
    a = numbers[:3] * (1 if edge else rng.choice([-1, 1], 3))
    b = numbers[3:6] * [rng.random() < 0.7, 1, not edge]
    bounds, ends = zip(*(_range(rng, *one) for one in zip((x, y), numbers[6:], strict=True)), strict=True)
    corners = itertools.product(*([0, end] if end < math.inf else [0] for end in ends), [1])
    vertex = min((a @ v / (b @ v) for v in corners if b @ v), default=math.inf)
    rays = [a[j] / b[j] if b[j] else a[j] * math.inf for j in (0, 1) if ends[j] == math.inf]
    top, bottom = (f"{c[0]}*{x} + {c[1]}*{y} + {c[2]}" for c in (a, b))
    return Ratio(top, bottom, list(bounds), min([vertex, *rays]), all(vertex < ray for ray in rays))


def _quadratic(rng, x, y):
    a, b, c, high = _numbers(rng, 4)
    c, (bound, end) = pick(rng, c, c, 0), _range(rng, y, high)
    if rng.random() < 0.6:
        return Ratio(f"{x}^2 + {a}", f"{b}*{y} + {c}", [bound], a / (b * end + c), end < math.inf)
    at = min(end, a * b / (c + math.sqrt(c * c + a * b * b)))
    return Ratio(f"{y}^2 + {a}", f"{b}*{y} + {c}", [bound], (at * at + a) / (b * at + c))


def _over_norm(rng, x, y):
    """The slope has the sign of a·c² − b·x."""
    a, b, c, high = _numbers(rng, 4)
    b, (bound, end) = pick(rng, b, 0, -min(b, a * high / 2)), _range(rng, x, high)
    at = min(end, a * c * c / b) if b > 0 else end
    best = (a * at + b) / math.hypot(at, c) if at < math.inf else a
    if end == math.inf and 0 < b < 1e-3 * a * c:  # Such a peak is above the limit only in the seventh digit or later.
        return _over_norm(rng, x, y)
    return Ratio(f"{a}*{x} + {b}", f"norm2([{x}; {c}])", [bound], best, at < math.inf)


def _concave(rng, x, y):
    a, c, high = _numbers(rng, 3)
    (bound, end), way = _range(rng, x, high), pick(rng, 0, 1, 2)
    if way == 0:
        return Ratio(f"{a}*{x}", f"{y}^2 + {c}", [bound], a * end / c, end < math.inf)
    at = min(end, c / a if way == 1 else math.sqrt(c / a / 3))
    return Ratio(f"sqrt({x})", f"{a}*{x}" + "^2" * (way == 2) + f" + {c}", [bound], at**0.5 / (a * at**way + c))


# Each shape has its sense: 1 to minimise, and -1 to maximise.
SHAPES = {
    "linear": (1, _linear),
    "edge": (1, lambda *arguments: _linear(*arguments, edge=True)),
    "quadratic": (1, _quadratic),
    "over_norm": (-1, _over_norm),
    "concave": (-1, _concave),
}


def _known(rng, sense, objective, constraints, best, attained, names="x, y"):
    """One in ten is made infeasible."""
    verdict = "optimal" if attained else "unattained" if math.isfinite(best) else "unbounded"
    if rng.random() < 0.1:
        verdict, constraints = "infeasible", [*constraints, "x + y >= 2", "2*x + 2*y <= 3"]
    word = "minimize" if sense > 0 else "maximize"
    return Known([f"variable {names}"], f"{word} {objective}", constraints, best, verdict, unit=1e-6)


def _drawn(rng, shape):
    sense, make = SHAPES[shape]
    one = make(rng, "x", "y")
    return sense, f"({one.top})/({one.bottom})", one


def ratio(rng, shape):
    sense, text, one = _drawn(rng, shape)
    return _known(rng, sense, text, *one[2:])


def wrapped(rng, shape):
    sense, text, one = _drawn(rng, shape)
    constant, factor = pick(rng, -1, 1) * 10.0 ** rng.integers(2, 10), pick(rng, -1, 1) * 10.0 ** rng.integers(-6, 7)
    ways = [
        (f"{constant} + {text}", constant + one.best, sense),
        (f"{factor}*({text})", factor * one.best, sense * factor),
    ]
    if abs(one.best) < 10:
        ways.append((f"exp({text})", math.exp(one.best), sense))
    if shape != "linear" and 0 < one.best < math.inf:
        ways += [(f"sqrt({text})", math.sqrt(one.best), sense), (f"log({text})", math.log(one.best), sense)]
    text, best, sense = pick(rng, *ways)
    known = _known(rng, sense, text, one.constraints, best, one.attained)
    known.scale = 1 if text.startswith("log") else 0
    return known


def multiplier(rng, shape):
    sense, _, one = _drawn(rng, shape)
    level = [f"{one.top} {'<=' if sense > 0 else '>='} t*({one.bottom})", *["t >= 0"] * (sense < 0)]
    known = _known(rng, sense, "t", [*one.constraints, *level], one.best, one.attained, "x, y, t")
    known.unit = 1  # The terms of a side may cancel.
    return known


def worst(rng, shape):
    """Ratios in variables of their own, where a large factor may stand above and below; or two that pull apart."""
    if shape == "opposed":
        a, low, size = _numbers(rng, 3)
        objective = f"max(x/y, {a * size}*y/({size}*x))"
        return _known(rng, 1, objective, [f"x >= {low}", f"y >= {low}"], math.sqrt(a), True)
    sense, names = SHAPES[shape][0], ["xy", "uv", "pq"][: pick(rng, 2, 3)]
    makers = [SHAPES[shape][1], *(pick(rng, *(make for s, make in SHAPES.values() if s == sense)) for _ in names[1:])]
    parts = [make(rng, *pair) for make, pair in zip(makers, names, strict=True)]
    sizes = [1, *(pick(rng, 1, 1, 1e3, 1e6, 1e9) for _ in names[1:])]
    texts = [f"({k}*({one.top}))/({k}*({one.bottom}))" for k, one in zip(sizes, parts, strict=True)]
    best = sense * max(sense * one.best for one in parts)
    attained = all(one.attained for one in parts if one.best == best)
    objective, constraints = f"{'max' if sense > 0 else 'min'}({', '.join(texts)})", [c for x in parts for c in x[2]]
    return _known(rng, sense, objective, constraints, best, attained, ", ".join("".join(names)))


def sharpe(rng, variant):
    """A tangency portfolio exists exactly when the rate is below the return of the portfolio of least variance."""
    n, size = rng.integers(2, 7), 10.0 ** pick(rng, 0, -2, -2, -6, 6)
    F, mu = rng.normal(size=(n + 3, n)) * size, rng.normal(size=n) * size
    weights = np.linalg.solve(S := F.T @ F, np.ones(n))
    safest = weights @ mu / weights.sum()
    rate = safest + size * 10 ** rng.uniform(-2, 0) * (-1 if variant == "tangency" else 1)
    excess = mu - min(rate, safest)
    objective = f"maximize (mu'*w - rate)/{pick(rng, 'norm2(F*w)', 'sqrt(quad_form(w, S))')}"
    best, verdict = math.sqrt(excess @ np.linalg.solve(S, excess)), "optimal" if rate < safest else "unattained"
    data = {"mu": mu, "rate": rate, "F": F, "S": S}
    return Known([f"variable w({n})"], objective, ["sum(w) == 1"], best, verdict, data)


def _matrix_limit(rng, closed):
    """The inequality says that y ≥ Σ 1/xᵢ, and the congruence spreads each xᵢ over all entries."""
    side, high = pick(rng, 2, 3), 10.0 ** rng.integers(0, 4)
    data = {"T": unimodular(rng, side, 10 ** rng.uniform(0.5, 2.5)).astype(float)}
    lines = [f"variable y, x({side - 1})", f"M = [y, ones(1, {side - 1}); ones({side - 1}), diag(x)]"]
    constraints = ["T'*M*T >> 0"]
    if rng.random() < 0.5:
        lines = [f"variable X({side}, {side}) symmetric", "M = T'*X*T; y = M[1, 1]; x = diag(M)[2:end]"]
        constraints = ["X >> 0", f"upper_tri(M) == {'1' if side == 2 else '[1; 1; 0]'}"]
    return Known(lines, "minimize y", constraints + [f"x <= {high}"] * closed, (side - 1) / high * closed, data=data)


def _power_limit(rng, closed):
    """The arithmetic mean of y + d and y exceeds the geometric one, by less and less as y grows."""
    a, d, high = pick(rng, 0.5, 0.25, 0.125), rng.integers(1, 5), pick(rng, 1, 10, 100)
    mean = f"z <= geo_mean([x; y], weights=[{a}; {1 - a}])"
    cone = pick(rng, mean, f"(x, y, z) in power_cone({a})  # {mean}", f"z <= geo_mean([x{'; y' * round(1 / a - 1)}])")
    best = (a * d - high * math.expm1(a * math.log1p(d / high))) * closed
    constraints = [cone, f"x - y == {d}", *[f"y <= {high}"] * closed]
    return Known(["variable x, y, z"], f"minimize {a}*x + {1 - a}*y - z", constraints, best)


def _steep(rng, closed):
    """Along x = y the cone's term is constant."""
    weight, far = 10.0 ** rng.integers(6, 15), 3 * 10.0 ** rng.integers(6, 19)
    cone = pick(rng, "norm2([x - y; 1])", "norm2([x - y; 1])", "sqrt((x - y)^2 + 1)", "norm([x - y; 1], 3)")
    names, term, constraints = pick(rng, ("x, y", cone, []), ("x, y, t", "t", [f"{cone} <= t"]))
    constraints += [f"x <= {far}"] * closed
    return Known([f"variable {names}"], f"minimize {weight}*{term} - x", constraints, weight - far)


def _design(rng):
    """On a positive interval, the E-optimal value is 1/‖c‖² for the coefficients c of Chebyshev's polynomial."""
    degree, first = pick(rng, 1, 2, 2), pick(rng, 20, 100, 1990, 2000, 2010)
    years = first + pick(rng, 1, 2, 5) * np.arange(pick(rng, 3, 5, 11, 21))
    c = np.polynomial.Chebyshev.basis(degree, years[[0, -1]]).convert(kind=np.polynomial.Polynomial).coef
    M = pick(rng, "X'*diag(w)*X", "sum(w[i]*X[i, :]'*X[i, :] for i in 1:rows(X))")
    lines, constraints = (
        ["variable w(rows(X)) nonneg", "variable t", f"M = {M}"],
        ["M >> t*eye(cols(X))", "sum(w) == 1"],
    )
    data = {"X": years[:, None] ** np.arange(degree + 1.0)}
    return Known(lines, "maximize t", constraints, 1 / (c @ c), data=data, tolerance=1e-4)


def limits(rng, variant):
    if variant == "design":
        return _design(rng)
    kind, _, closed = variant.partition("_")
    known = {"matrix": _matrix_limit, "power": _power_limit, "steep": _steep}[kind](rng, bool(closed))
    constant = pick(rng, 0, 0, 1, -7, 1e4, 1e8)
    known.objective, known.optimum = known.objective + f" + {constant}" * bool(constant), known.optimum + constant
    known.verdict = "optimal" if closed else "unbounded" if kind == "steep" else "unattained"
    return known


VARIANTS = {
    **dict.fromkeys([ratio, wrapped, multiplier], SHAPES),
    worst: [*SHAPES, "opposed"],
    sharpe: ["tangency", "no_tangency"],
    limits: ["matrix", "matrix_closed", "power", "power_closed", "steep", "steep_closed", "design"],
}
