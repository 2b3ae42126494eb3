"""Models over every atom, with edits that must not change the verdict. A case is (family, variant, seed).

An optimum is planted: the point comes first, and the data is chosen so that the optimality conditions hold there.
Values and slopes come from the NumPy formulas below, and never from cvxc.
"""

import zlib
from fractions import Fraction

import numpy as np
import ratios
from known import Known, pick
from numpy import diff, exp, log, maximum, sort, sqrt
from numpy.linalg import det, eigvalsh, inv, norm
from scipy.linalg import null_space
from scipy.optimize import linprog, minimize
from scipy.special import expit, log_ndtr, logsumexp

_SHAPES = {
    "mat": "function mat(z) = reshape(z, 3, length(z)/3)",
    "sym": "function sym(z) = (reshape(z[1:9], 3, 3) + reshape(z[1:9], 3, 3)')/2 + 4*eye(3)",
}


def _mat(z):
    return z.reshape(-1, 3).T


def _sym(z):
    return (_mat(z[:9]) + _mat(z[:9]).T) / 2 + 4 * np.eye(3)


def _cox(z):
    time = np.arange(1, len(z) + 1) % 7
    return sum(np.logaddexp.reduce(z[time >= time[i]]) - z[i] for i in range(len(z)) if (i + 1) % 4)


# Each is a convex function of a vector z. These vanish only at zero, and have a kink there.
SHARP = {
    "abs": ("sum(abs(z))", lambda z: sum(abs(z))),
    "scalene": ("sum(scalene(z, 2, 0.5))", lambda z: sum(maximum(2 * z, -z / 2))),
    "pinball": ("sum(pinball(z, 0.3))", lambda z: sum(maximum(0.3 * z, -0.7 * z))),
    "norm1": ("norm1(z)", lambda z: norm(z, 1)),
    "norm_inf": ("norm_inf(z)", lambda z: max(abs(z))),
    "norm2": ("norm2(z)", norm),
    "norm": ("norm(z, 3)", lambda z: norm(z, 3)),
    "norm_fro": ("norm_fro(mat(z))", norm),
    "mixed_norm": ("mixed_norm(mat(z), 2, 1)", lambda z: sum(norm(_mat(z), axis=1))),
    "berhu": ("sum(berhu(z, 1))", lambda z: sum(abs(z) + maximum(abs(z) - 1, 0) ** 2 / 2)),
    "sigma_max": ("sigma_max(mat(z))", lambda z: norm(_mat(z), 2)),
    "norm_nuc": ("norm_nuc(mat(z))", lambda z: norm(_mat(z), "nuc")),
}
VANISHING = SHARP | {
    "square": ("sum(square(z))", lambda z: z @ z),
    "sum_squares": ("sum_squares(z)", lambda z: z @ z),
    "quad_form": ("quad_form(z, eye(length(z)) + 0.25)", lambda z: z @ z + sum(z) ** 2 / 4),
    "huber": ("sum(huber(z, 0.8))", lambda z: z @ z - sum(maximum(abs(z) - 0.8, 0) ** 2)),
    "pow_abs": ("sum(pow_abs(z, 1.5))", lambda z: sum(abs(z) ** 1.5)),
    "power": ("mean(power(z, 4))", lambda z: np.mean(z**4)),
}
# These ignore a constant that is added to z.
SHIFTLESS = {
    "ptp": ("ptp(z)", np.ptp),
    "tv": ("tv(z)", lambda z: sum(abs(diff(z)))),
    "var": ("var(z)", np.var),
    "std": ("std(z)", np.std),
    "cox_loss": ("cox_loss(z, mod(1:length(z), 7), mod(1:length(z), 4) > 0)", _cox),
    "centred_squares": ("sum_squares(z - mean(z))", lambda z: len(z) * np.var(z)),
    "centred_norm1": ("norm1(z - mean(z))", lambda z: norm(z - z.mean(), 1)),
    "centred_log_sum_exp": ("log_sum_exp(z) - mean(z)", lambda z: logsumexp(z) - z.mean()),
}
# These are strictly convex or grow in every direction, so they need no box to keep a planted optimum under rounding.
LOSSES = (VANISHING | SHIFTLESS) | {
    "exp": ("sum(exp(z))", lambda z: sum(exp(z))),
    "logistic": ("sum(logistic(z))", lambda z: sum(np.logaddexp(0, z))),
    "softplus": ("mean(softplus(-z))", lambda z: np.mean(np.logaddexp(0, -z))),
    "log_normcdf": ("-sum(log_normcdf(z))", lambda z: -sum(log_ndtr(z))),
}
# These are used where z is positive.
RESTRICTED = {
    "quad_over_lin": ("quad_over_lin(z[2:end], z[1])", lambda z: z[1:] @ z[1:] / z[0]),
    "sqrt": ("-sum(sqrt(z))", lambda z: -sum(sqrt(z))),
    "inv_pos": ("sum(inv_pos(z))", lambda z: sum(1 / z)),
    "harmonic_mean": ("-harmonic_mean(z)", lambda z: -1 / np.mean(1 / z)),
    "geo_mean": ("-geo_mean(z)", lambda z: -exp(np.mean(log(z)))),
    "inv_prod": ("inv_prod(z[1:3])", lambda z: 1 / np.prod(z[:3])),
    "log": ("-sum(log(z))", lambda z: -sum(log(z))),
    "log2": ("-sum(log2(z))", lambda z: -sum(np.log2(z))),
    "log10": ("-sum(log10(z))", lambda z: -sum(np.log10(z))),
    "log1p": ("-sum(log1p(z))", lambda z: -sum(log(1 + z))),
    "entr": ("-sum(entr(z))", lambda z: z @ log(z)),
    "rel_entr": ("sum(rel_entr(z[1:6], z[7:12]))", lambda z: z[:6] @ log(z[:6] / z[6:12])),
    "kl_div": ("sum(kl_div(z[1:6], z[7:12]))", lambda z: z[:6] @ (log(z[:6] / z[6:12]) - 1) + sum(z[6:12])),
    "xexp": ("mean(xexp(z))", lambda z: np.mean(z * exp(z))),
    "matrix_frac": ("matrix_frac(z[10:12], sym(z))", lambda z: z[9:12] @ inv(_sym(z)) @ z[9:12]),
    "tr_inv": ("tr_inv(sym(z))", lambda z: np.trace(inv(_sym(z)))),
    "log_det": ("-log_det(sym(z))", lambda z: -log(det(_sym(z)))),
    "det_rootn": ("-det_rootn(sym(z))", lambda z: -(det(_sym(z)) ** (1 / 3))),
    "trace_sqrtm": ("-trace_sqrtm(sym(z))", lambda z: -sum(sqrt(eigvalsh(_sym(z))))),
}
ATOMS = (LOSSES | RESTRICTED) | {
    "pos": ("sum(pos(z))", lambda z: sum(maximum(z, 0))),
    "neg": ("sum(neg(z))", lambda z: sum(maximum(-z, 0))),
    "hinge": ("sum(hinge(z))", lambda z: sum(maximum(1 - z, 0))),
    "pow_pos": ("mean(pow_pos(z, 3))", lambda z: np.mean(maximum(z, 0) ** 3)),
    "max": ("max(z)", max),
    "min": ("-min(z)", lambda z: -min(z)),
    "cummax": ("mean(cummax(z))", lambda z: np.mean(maximum.accumulate(z))),
    "sum_largest": ("sum_largest(z, 3)", lambda z: sum(sort(z)[-3:])),
    "sum_smallest": ("-sum_smallest(z, 3)", lambda z: -sum(sort(z)[:3])),
    "cvar": ("cvar(z, 0.75)", lambda z: np.mean(sort(z)[-len(z) // 4 :])),
    "dotsort": ("dotsort(z, [2; -1; 0.5])", lambda z: sort(z)[[-1, 0, -2]] @ [2, -1, 0.5]),
    "log_sum_exp": ("log_sum_exp(z)", logsumexp),
    "lambda_max": ("lambda_max(sym(z))", lambda z: eigvalsh(_sym(z))[2]),
    "lambda_min": ("-lambda_min(sym(z))", lambda z: -eigvalsh(_sym(z))[0]),
    "lambda_sum_largest": ("lambda_sum_largest(sym(z), 2)", lambda z: sum(eigvalsh(_sym(z))[1:])),
    "lambda_sum_smallest": ("-lambda_sum_smallest(sym(z), 2)", lambda z: -sum(eigvalsh(_sym(z))[:2])),
}
CONIC = [atom for atom in ATOMS if atom != "log_normcdf"]


def _point(rng, atom, rows):
    """A coarse grid puts many entries on a kink or in a tie."""
    return rng.integers(1 if atom in RESTRICTED else -4, 5, rows) / 2


def _subgradient(rng, f, z):
    """The mean of the slopes just to either side, each by central differences."""
    side = 1e-4 * (1 + rng.permutation(len(z))) / len(z) * rng.choice([-1, 1], len(z))
    steps = 1e-6 * np.eye(len(z))
    return np.array([sum(f(at + step) - f(at - step) for at in (z + side, z - side)) / 4e-6 for step in steps])


def _declared(n, **atoms):
    texts = [f"function {name}(z) = {ATOMS[atom][0]}" for name, atom in atoms.items()]
    return [f"variable x({n})", *(line for name, line in _SHAPES.items() if f"{name}(" in "".join(texts)), *texts]


def base(rng, atom, equalities=0, n=None, **others):
    """The atom as a loss, a penalty, a constraint or a numerator. The optimum is at x0, if E*x == E*x0 is added."""
    n, rows, f = n or pick(rng, 3, 6), pick(rng, 12, 24, 36), ATOMS[atom][1]
    x, z, A = rng.integers(-8, 9, n) / 4, _point(rng, atom, rows), rng.normal(size=(rows, n))
    E, g = rng.integers(-(2**41), 2**41, (equalities, n)) / 2**40, _subgradient(rng, f, z)
    pull, data = rng.normal(size=equalities) @ E, {"x0": x} | ({"E": E} if equalities else {})
    roles = ["fit"] * 2 * (atom in LOSSES) + ["loss", "penalty"] + ["constraint", "ratio"] * (atom in CONIC)
    role, constraints = pick(rng, *roles) if norm(g) > 0.01 else "penalty", []
    if role == "fit":
        A -= np.outer(g, g @ A + pull * norm(g)) / (g @ g)
        cost, optimum = "f(z)", f(z)
    elif role == "penalty":
        F, weight = np.eye(n) + np.triu(rng.normal(size=(n, n)), 1) / 2, pick(rng, 0.1, 1, 3)
        r = np.linalg.solve(F.T, weight * g @ A + pull) / 2
        cost, optimum = f"sum_squares(F*x - y) + {weight}*f(z)", r @ r + weight * f(z)
        data |= {"F": F, "y": F @ x + r}
    else:
        side = rng.choice([-1, 0, 0, 1], n) * (np.arange(n) >= equalities + 1)
        c = -(g @ A + pull + side * rng.uniform(0.5, 2, n))
        data |= {"c": c, "low": x - (side >= 0), "high": x + (side <= 0)}
        cost, optimum, constraints = "f(z) + c'*x", f(z) + c @ x, ["low <= x <= high"]
        if role == "constraint":
            cost, optimum, constraints = "c'*x", c @ x, [*constraints, f"f(z) <= {f(z)}"]
        if role == "ratio":  # The loss above, less its optimum, is the numerator less `level` denominators.
            d, level = rng.uniform(-0.5, 0.5, n), rng.uniform(0.5, 3)
            data |= {"c": c + level * d, "d": d}
            cost, optimum = f"(f(z) + c'*x + {level * (4 - d @ x) - optimum})/(d'*(x - x0) + 4)", level
    lines, data = [*_declared(n, f=atom, **others), "z = A*x + b"], data | {"A": A, "b": z - A @ x}
    return Known(lines, f"minimize {cost}", constraints, optimum, data=data, scale=0.1 if optimum else 1)


def _with(known, *constraints, lines=(), **data):
    known.lines, known.constraints = [*known.lines, *lines], [*known.constraints, *constraints]
    known.data |= data
    return known


def ignored(rng, atom):
    known = base(rng, atom)
    n, way = len(known.data["x0"]), pick(rng, "unused", "duplicated", "centred")
    if way == "duplicated":
        known.lines[0] = f"variable u({n + 1}); x = [eye({n}), eye({n})[:, 1]]*u"
    if way == "centred":
        known.lines[-1] = "variable b0; s = A*x + b0; z = s - mean(s) + mean(A*x) + b"
    return _with(known, lines=["variable unused(2)"] * (way == "unused"))


def intercept(rng, atom):
    known = base(rng, atom)
    known.lines[-1] = "variable b0; z = A*x + b0 + b"
    return known


def opposite(rng, atom):
    known, fair = base(rng, atom, 1), "abs(mean((g - mean(g)).*(B*(x - x0) + b0))) <= 0"
    if rng.random() < 0.6:
        return _with(
            known, *pick(rng, ["E*x <= E*x0", "E*x >= E*x0"], ["abs(E*(x - x0)) <= 0"], ["0 <= E*(x - x0) <= 0"])
        )
    g = 1.0 * (np.arange(30) < rng.integers(5, 25))
    return _with(known, fair, lines=["variable b0"], g=g, B=np.outer(g, 4 * known.data.pop("E")))


def zero_weight(rng, atom):
    """The added term's domain holds the optimum."""
    known = base(rng, pick(rng, *ATOMS), h=atom)
    known.objective = known.objective.replace("f(z)", "f(z) + 0*h(w)")
    if "h(w)" not in known.objective:
        known.objective += " + 0*h(w)"
    if atom not in CONIC and "/" in known.objective:
        return zero_weight(rng, atom)
    B = rng.normal(size=(12, len(known.data["x0"])))
    return _with(known, lines=["w = B*(x - x0) + w0"], B=B, w0=_point(rng, atom, 12))


def _alone(rng, atom, x, **others):
    """The atom is the whole objective, and the caller must make x the answer. The slope there is returned too."""
    z, f = _point(rng, atom, pick(rng, 12, 24, 36)), ATOMS[atom][1]
    A = rng.normal(size=(len(z), len(x)))
    known = Known(_declared(len(x), f=atom, **others), "minimize f(A*x + b)", [], f(z), scale=0.1 if f(z) else 1)
    return _with(known, A=A, b=z - A @ x), _subgradient(rng, f, z) @ A


def zero_budget(rng, atom):
    return _with(_alone(rng, atom, np.zeros(pick(rng, 3, 6)), h=pick(rng, *VANISHING))[0], "h(x) <= 0")


def large_penalty(rng, atom):
    penalty = pick(rng, "norm1", "norm1", "sum_squares", pick(rng, *SHARP), pick(rng, *SHARP))
    known, slope = _alone(rng, atom, np.zeros(pick(rng, 3, 6)), h=penalty)
    weight = max(10.0 ** rng.integers(3, 13), np.ceil(10 * norm(slope, 1)))
    known.objective += f" + {weight}*h(x)"
    if penalty == "sum_squares":  # Without a kink, the answer is only near zero.
        x = -slope / (2 * weight)
        known.data["b"], known.optimum = known.data["b"] - known.data["A"] @ x, known.optimum + weight * x @ x
    return known


def far_bound(rng, atom):
    bound = pick(rng, "-{0} <= x <= {0}", "x <= {0}", "sum(x) <= {0}", "norm2(x) <= {0}", "norm1(x) <= {0}")
    return _with(base(rng, atom), bound.format(f"1e{rng.integers(6, 21)}"))


def contradiction(rng, atom):
    """The rows add up to 0 ≤ −1, and powers of two scale them without rounding."""
    known, spread = far_bound(rng, atom), pick(rng, 0, 0, 20)
    known.verdict, n = "infeasible", len(known.data["x0"])
    if rng.random() < 0.2:
        return _with(known, "norm2(x - x0) <= 1", "x[1] >= x0[1] + 2")
    C, e = rng.integers(-4, 5, (2, n)), rng.integers(-4, 5, 2)
    rows, columns = (2.0 ** rng.integers(-spread, spread + 1, count) for count in (3, n))
    C, e = np.vstack([C, -C.sum(0)]) * rows[:, None] * columns, np.r_[e, -e.sum() - 1] * rows
    return _with(known, "C*x <= e", C=C, e=e)


def exact_fit(rng, atom):
    rows, n, other = pick(rng, 3, 12, 36), pick(rng, 3, 6), pick(rng, *VANISHING, "tv")
    X, x = rng.integers(-32, 33, (rows, n)) / 16, rng.integers(-4, 5, n) * rng.integers(2)
    size, weight = 2.0 ** pick(rng, 0, 0, -10, 10), 0 if x.any() else pick(rng, 0, 1)
    y = size * (X @ x + x[0])
    objective = "minimize f(X*x + b0 - y)" + f" + {weight}*h(x)" * pick(rng, 0, 1)
    lines = [*_declared(n, f=atom, h=other), "variable b0"]
    return Known(lines, objective, [], data={"X": X, "y": y}, scale=ATOMS[atom][1](y) or 1)


def flat(rng, atom):
    """The constraint is slack, so every multiplier is zero."""
    x = rng.integers(-8, 9, 3) / 4
    known, constant = _alone(rng, atom, x)[0], pick(rng, 0, 0, 1)
    cost = pick(rng, "sum((x - x0).^4)", "sum((x - x0).^6)", "sum(pow_abs(x - x0, 3))", "sum_squares(pos(x - x0))")
    _with(known, f"f(A*x + b) <= {known.optimum + pick(rng, 0.5, 3, 100)}", x0=x)
    known.objective, known.optimum, known.scale = f"minimize {cost} + {constant}", constant, 1
    return known


def _rounded(x, digits):
    return np.array([float(f"{one:.{digits}g}") for one in x])


def rounded_total(rng, atom):
    """The third row is exactly a combination of the others, but for the last digits of its right side."""
    known, w = base(rng, atom, 2, n=6), rng.integers(1, 4, 2)
    E, e = known.data["E"], known.data["E"] @ known.data["x0"]
    return _with(known, "E*x == e", E=np.vstack([E, w @ E]), e=np.r_[e, _rounded([w @ e], rng.integers(9, 16))])


def one_point(rng, atom):
    x = rng.integers(-8, 9, pick(rng, 3, 6)) / 4
    ways = ["x >= a", "sum(x) <= sum(a)"], ["a <= x <= a"], ["x <= a", "sum(x) == sum(a)"]
    return _with(_alone(rng, atom, x)[0], *pick(rng, *ways), a=x)


def zero_marginal(rng, atom):
    """The best table is the product of its marginals. For roots, that needs equal columns."""
    r = np.r_[0, 1 + rng.multinomial(13, [1 / 3] * 3)] / 16
    c = np.full(4, 1 / 4) if atom == "sqrt" else rng.multinomial(16, [1 / 4] * 4) / 16
    p = np.outer(r, c)[np.outer(r, c) > 0]
    objective, optimum = {
        "entr": ("maximize sum(entr(P))", -p @ log(p)),
        "sqrt": ("maximize sum(sqrt(P))", sum(sqrt(p))),
        "kl_div": ("minimize sum(kl_div(P, 0.25))", p @ log(4 * p) + 3),
        "rel_entr": ("minimize sum(rel_entr(P, 0.5))", p @ log(2 * p)),
    }[atom]
    lines, marginals = ["variable P(4, 4)" + pick(rng, "", " nonneg")], ["sum(P, dim=2) == r", "sum(P, dim=1)' == c"]
    return Known(lines, objective, marginals, optimum, data={"r": r, "c": c})


_REGRESSIONS = {
    "squares": "mean((z - y).^2)",
    "norm2": "norm2(z - y)",
    "norm1": "norm1(z - y)",
    "logistic": "sum(logistic(z) - y.*z)",
}


def _regression(loss, X, y, E, e):
    """The least loss of z = X·x with E·x = e, by SciPy in the null space of E."""
    z, X = X @ np.linalg.lstsq(E, e)[0], X @ null_space(E)
    if loss == "norm1":
        return -linprog(z - y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=(-1, 1)).fun
    if loss == "logistic":
        cost, slope = lambda s: sum(np.logaddexp(0, s) - y * s), lambda u: (expit(z + X @ u) - y) @ X
        return minimize(lambda u: cost(z + X @ u), np.zeros(X.shape[1]), jac=slope, tol=1e-10).fun
    distance = norm(X @ np.linalg.lstsq(X, y - z)[0] + z - y)
    return distance if loss == "norm2" else distance**2 / len(y)


def fairness(rng, loss):
    """Some rows recur with the other label, so the classes cannot be separated."""
    g = 1.0 * (np.arange(rng.integers(30, 55)) % pick(rng, 3, 5, 7) < 2)
    X = rng.normal(size=(len(g), 3)) + 0.7 * g[:, None]
    y = 1.0 * (X @ [1, -0.5, 0.8] + rng.logistic(size=len(g)) > 0.5)
    X, y, g = np.r_[X, X[:5]], np.r_[y, 1 - y[:5]], np.r_[g, g[:5]]
    optimum = _regression(loss, np.c_[X, np.ones(len(g))], y, np.r_[(g - g.mean()) @ X, 0][None], [0])
    fair = pick(rng, "abs({}) <= 0", "abs({}) <= 0", "0 <= {} <= 0", "{} == 0").format("mean((g - mean(g)).*z)")
    lines = ["variable x(3), b0", "z = X*x + b0"]
    return Known(lines, f"minimize {_REGRESSIONS[loss]}", [fair], optimum, data={"X": X, "y": y, "g": g})


def rounded_row(rng, loss):
    """Taken exactly, the rounding of a redundant row is one more equation. Either reading is right."""
    X, y, E, w = rng.normal(size=(20, 5)), rng.normal(size=20), rng.normal(size=(2, 6)), rng.uniform(0.5, 2, 2)
    row, exact = _rounded(w @ E, rng.integers(9, 16)), np.vectorize(Fraction)
    residue = (exact(row) - exact(w) @ exact(E)).astype(float)
    readings = E, np.vstack([E, residue / norm(residue)])
    loose, strict = (_regression(loss, X, y, one[:, :5], one[:, 5]) for one in readings)
    known = Known(["variable x(5)", "z = X*x"], f"minimize {_REGRESSIONS[loss]}", ["E*x == e"], loose, also=(strict,))
    return _with(known, X=X, y=y, E=np.vstack([E, row])[:, :5], e=np.r_[E[:, 5], row[5]])


def geometric(rng, edit):
    """At x0 the terms are `w`, and the last exponents make their slopes in logarithms cancel."""
    x, w, a = 2.0 ** rng.integers(-4, 5, 3), np.r_[rng.uniform(0.2, 2, 4), 1], rng.integers(-4, 5, (7, 3)) / 2
    a[:3] = np.diag(rng.choice([-2, -1, 1, 2], 3))
    a[5:, 0] = rng.choice([-1, 1], 2)
    a[4] = -(w[:4] @ a[:4] + a[5] / 2 + a[6] * (edit in ("opposite", "redundant")))
    terms = ["*".join(f"(x[{j + 1}]/{x[j]})^({p})" for j, p in enumerate(row) if p) or "1" for row in a]
    cost, far = " + ".join(f"{weight}*{term}" for weight, term in zip(w, terms, strict=False)), rng.integers(6, 21)
    added = {
        "opposite": [f"{terms[6]} <= 1", f"{terms[6]} >= 1"],
        "redundant": [f"{terms[6]} == 1", f"({terms[6]})^2/3 == {1 / 3:.{rng.integers(9, 16)}g}"],
        "far_bound": [f"1e-{far} <= x <= 1e{far}"],
        "contradiction": [f"sum(x) <= 1e{far}", f"{terms[5]} >= 2"],
        "one_point": pick(rng, ["x0 <= x <= x0"], ["x >= x0", "sum(x) <= sum(x0)"]),
    }.get(edit, [])
    lines = ["variable x(3) positive" + ", unused positive" * (edit == "ignored")]
    objective = f"minimize {cost}" + " + 0*x[1]/x[2]" * (edit == "zero_weight")
    verdict = "infeasible" if edit == "contradiction" else "optimal"
    also = ("infeasible",) * (edit == "redundant")  # In logarithms, the rounding is all that is left of the constants.
    return Known(lines, objective, [f"{terms[5]} <= 1", *added], sum(w), verdict, {"x0": x}, also=also)


_EDITS = "none", "ignored", "opposite", "zero_weight", "redundant", "far_bound", "contradiction", "one_point"
_VARIANTS = {
    **dict.fromkeys([base, ignored, opposite, zero_weight, zero_budget, large_penalty], ATOMS),
    **dict.fromkeys([far_bound, contradiction, rounded_total, one_point], ATOMS),
    intercept: SHIFTLESS,
    exact_fit: VANISHING,
    flat: CONIC,
    zero_marginal: ("entr", "sqrt", "kl_div", "rel_entr"),
    fairness: _REGRESSIONS,
    rounded_row: ("squares", "norm2", "norm1"),
    geometric: _EDITS,
}
FAMILIES = {make.__name__: (make, list(variants)) for make, variants in (_VARIANTS | ratios.VARIANTS).items()}


def cases(family, seeds):
    """The variants take turns, and each family starts at another one."""
    variants = FAMILIES[family][1]
    return [(family, variants[(zlib.crc32(family.encode()) + seed) % len(variants)], seed) for seed in seeds]


def problem_of(family, variant, seed):
    rng = np.random.default_rng([seed, zlib.crc32(f"{family} {variant}".encode())])
    known = FAMILIES[family][0](rng, variant)
    if "log_normcdf" not in known.source:
        known.options = pick(rng, {}, {}, {}, {}, {"plain": True}, {"optimize": False})
    return known


def outcome(case):
    """Whether cvxc's verdict is "right" or "false", or it has "given up"."""
    return problem_of(*case).judge()[0]
