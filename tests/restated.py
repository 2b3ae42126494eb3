"""Problems with a planted verdict, and restatements of them that change nothing.

All data are integers below 2⁵³, and every change of basis has determinant one. So a restated problem is exactly the
planted one, and its verdict is known however badly it is conditioned.
"""

from dataclasses import dataclass, field

import numpy as np

import cvxc

KINDS = ("lp", "qp", "l1", "socp", "sdp", "exp", "power")
VERDICTS = ("optimal", "infeasible", "unbounded", "unattained")
RESTATEMENTS = ("none", "basis", "offset", "loose", "big_m", "congruence")
_SIDE = 3
_FORMS = {
    "inequality": "{0} >= 0",
    "equality": "{0} == 0",
    "socp": "({0}[1], {0}[2:end]) in soc",
    "sdp": f"reshape({{0}}, {_SIDE}, {_SIDE}) >> 0",
    "exp": "({0}[1], {0}[2], {0}[3]) in exp_cone",
    "power": "geo_mean([{0}[1]; {0}[2]; {0}[2]; {0}[2]]) >= abs({0}[3])",
}
# Each is a cost, with a constraint if it needs one, that falls for ever as t grows. The second number is free.
_ESCAPES = {
    "lp": [("exp(-{0}[1])", ""), ("log(1 + exp({0}[1])) - {0}[1]", "")],
    "qp": [("log(1 + exp(-{0}[1]))", ""), ("log_sum_exp([0; {0}[1]]) - {0}[1]", "")],
    "l1": [("inv_pos({0}[1])", ""), ("-log(1/(1 + exp(-{0}[1])))", "")],
    "socp": [("quad_over_lin(2, {0}[1])", ""), ("norm2([{0}[1]; 1]) - {0}[1]", "")],
    "sdp": [("{0}[2]", "[{0}[1], 1; 1, {0}[2]] >> 0")],
    "exp": [("{0}[2]", "(-{0}[1], 1, {0}[2]) in exp_cone")],
    "power": [("{0}[2]", "geo_mean([{0}[1]; {0}[2]; {0}[2]]) >= 1")],
}


@dataclass
class Planted:
    """Minimise c'x + constant + the costs, where each part is a form that holds the rows A·x + b."""

    verdict: str
    c: np.ndarray
    parts: list
    constant: int = 0
    optimum: float = 0.0
    rounding: float = 0.0  # This is the size of the terms that cancel in the objective at the planted point.
    lines: list = field(default_factory=list)

    def model(self):
        lines, costs = [f"variable x({len(self.c)})", *self.lines], ["c'*x", str(self.constant)]
        data = {"c": _exactly(self.c)}
        for k, (cost, constraint, A, b) in enumerate(self.parts):
            data |= {f"A{k}": _exactly(A), f"b{k}": _exactly(b)}
            lines += [f"r{k} = A{k}*x + b{k}", constraint.format(f"r{k}")]
            costs += [cost.format(f"r{k}")] * bool(cost)
        return "\n".join([*lines, "minimize " + " + ".join(costs)]), data


def _exactly(integers):
    assert np.abs(integers).max() < 2**53
    return integers.astype(float)


def _integers(rng, shape, most=4):
    return rng.integers(-most, most + 1, shape).astype(object)


def unimodular(rng, side, condition):
    """An integer matrix of determinant one, whose condition number is as near this one as it gets from below."""
    T = np.eye(side, dtype=int).astype(object)
    for _ in range(400):
        i, j = rng.choice(side, 2, replace=False)
        trial = T.copy()
        trial[:, i] += int(rng.choice([-2, -1, 1, 2])) * T[:, j]
        if np.linalg.cond(trial.astype(float)) > condition:
            break
        T = trial
    return T


def _complementary(rng, kind, count):
    """A member of the cone and one of its dual, at right angles."""
    scale, weight = rng.integers(1, 4, 2).tolist()
    if kind == "inequality":
        active = rng.random(count) < 0.5
        return rng.integers(1, 5, count) * ~active, rng.integers(0, 4, count) * active
    if kind == "equality":
        return np.zeros(count, int), _integers(rng, count)
    if kind == "socp":
        tail = rng.permutation([1, 2, 2]) * rng.choice([-1, 1], 3)
        place = rng.choice(3, p=[0.6, 0.2, 0.2])  # on the boundary, inside, or at the apex
        return np.r_[3 + place, tail] * scale * (place < 2), np.r_[3 + place, -tail] * weight * (place != 1)
    if kind == "sdp":
        basis = unimodular(rng, _SIDE, 10).astype(float)
        inverse, inside = np.linalg.inv(basis).round(), np.arange(_SIDE) < rng.integers(1, _SIDE)
        return [M.ravel().astype(int) for M in ((basis * inside) @ basis.T, (inverse.T * ~inside) @ inverse)]
    member, dual = ([0, 1, 1], [-1, -1, 1]) if kind == "exp" else ([1, 1, 1], [1, 3, -4])
    return scale * np.array(member), weight * np.array(dual)


def plant(kind, verdict, rng):
    n = int(rng.integers(3, 9))
    x, ray = _integers(rng, n), np.r_[1, _integers(rng, n - 1, 2)]
    shapes = [("inequality", 2 * n if kind in ("lp", "qp") else n // 2 + 1), ("equality", n // 4 + 1)]
    parts, c, contradiction = [], np.zeros(n, object), 0
    for name, count in shapes + [(kind, 0)] * 2 * (kind in _FORMS):
        slack, dual = (np.array(one.tolist(), object) for one in _complementary(rng, name, count))
        A = _integers(rng, (len(slack), n)) * (rng.random((len(slack), n)) < 0.8)
        if name == "sdp":
            A = A + A.reshape(_SIDE, _SIDE, n).swapaxes(0, 1).reshape(-1, n)
        if verdict == "unbounded":
            A[:, 0] += slack * int(rng.integers(2)) - A @ ray
        parts.append(["", _FORMS[name], A, slack - A @ x])
        c, contradiction = c + A.T @ dual, contradiction + dual @ (slack - A @ x)
    optimum = 0
    if kind in ("qp", "l1"):
        F, r = _integers(rng, (n, n)), _integers(rng, n, 2)
        if verdict == "unbounded":
            F[:, 0] -= F @ ray
        parts.append(["sum_squares({0})" if kind == "qp" else "norm1({0})", "", F, r - F @ x])
        cost, optimum = (-F.T @ (2 * r), r @ r) if kind == "qp" else (-F.T @ np.sign(r), np.abs(r).sum())
    else:
        cost = 0
    if verdict == "infeasible":  # With this row, the constraints add up to 0 ≥ 1.
        parts.append(["", _FORMS["inequality"], -c[None, :], np.array([-contradiction - 1], object)])
        c = _integers(rng, n)
    c = c + cost
    if verdict == "unbounded":
        c[0] -= c @ ray + 1
    if verdict == "unattained":
        cost, constraint = _ESCAPES[kind][rng.integers(len(_ESCAPES[kind]))]
        new = 1 + bool(constraint)
        parts = [[*part[:2], np.hstack([part[2], np.zeros((len(part[3]), new), int)]), part[3]] for part in parts]
        A = np.hstack([_integers(rng, (new, n), 1), np.eye(new, dtype=int)])
        parts.append([cost, constraint, A, _integers(rng, new, 1)])
        c, x = np.r_[c, [0] * new], np.r_[x, [0] * new]
    return Planted(verdict, c, parts, optimum=float(c @ x + optimum), rounding=float(np.abs(c).sum() * 4 + 100))


def restate(problem, restatement, rng):
    n = len(problem.c)
    if restatement == "basis":
        condition = 10 ** rng.uniform(3, 12)
        T = unimodular(rng, n, condition)
        problem.c, problem.rounding = T.T @ problem.c, problem.rounding * condition
        problem.parts = [[cost, constraint, A @ T, b] for cost, constraint, A, b in problem.parts]
    if restatement == "offset":
        size = int(10 ** rng.uniform(3, 12))
        origin = _integers(rng, n, size)
        problem.constant, problem.rounding = -problem.c @ origin, problem.rounding * size
        problem.parts = [[cost, constraint, A, b - A @ origin] for cost, constraint, A, b in problem.parts]
    if restatement == "loose":
        bound = f"1e{rng.integers(6, 21)}"
        problem.lines.append(f"-{bound} <= x <= {bound}")
    if restatement == "big_m":  # The added cost is zero wherever the equalities hold.
        (_, _, A, b), size = problem.parts[1], int(10 ** rng.uniform(4, 11))
        problem.c, problem.constant = problem.c + size * A[0], size * b[0]
        problem.rounding *= size
    if restatement == "congruence":
        for part in problem.parts:
            if part[1] == _FORMS["sdp"]:
                condition = 10 ** rng.uniform(2, 6)  # The matrix's own is the square of this.
                T = unimodular(rng, _SIDE, condition)
                part[2:] = [np.kron(T.T, T.T) @ one for one in part[2:]]
                problem.rounding = max(problem.rounding, 100 * condition**2)
    return problem


def applies(kind, verdict, restatement):
    """A bound, however loose, ends a ray."""
    if restatement == "congruence":
        return kind == "sdp"
    return restatement != "loose" or verdict in ("optimal", "infeasible")


def problem_of(kind, verdict, restatement, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind), VERDICTS.index(verdict)])
    return restate(plant(kind, verdict, rng), restatement, rng)


def outcome(problem, **options):
    """Whether cvxc's verdict is "right" or "false", or it has "given up"."""
    solution = cvxc.solve(*problem.model(), **options)
    status = "unattained" if "is not attained" in solution.explanation else solution.status
    if status not in VERDICTS:
        return "given up"
    if status != problem.verdict:
        return "false"
    allowed = 2e-6 * max(1, abs(problem.optimum)) + 1e-14 * problem.rounding
    return "right" if status != "optimal" or abs(solution.objective - problem.optimum) <= allowed else "false"
