"""Random cone programs around a planted optimum, so that the answer is known without any solver."""

import numpy as np

KINDS = ("lp", "qp", "socp", "sdp", "exp")


def _linear(rng, count, degenerate):
    active = rng.random(count) < 0.5
    weak = degenerate & (rng.random(count) < 0.2)
    return rng.random(count) * ~active, rng.random(count) * (active & ~weak)


def _second_order(rng, size):
    direction = rng.normal(size=size - 1)
    direction /= np.linalg.norm(direction)
    kind = rng.choice(3, p=[0.6, 0.2, 0.2])  # on the boundary, inside, or at the apex
    slack = np.r_[1, direction * (1, 0.5, 0)[kind]] * (kind < 2)
    return slack, np.r_[1, -direction * (1, 0, 0.5)[kind]] * (kind != 1)


def _semidefinite(rng, side):
    basis = np.linalg.qr(rng.normal(size=(side, side)))[0]
    inside = np.arange(side) < rng.integers(1, side)
    return [((basis * (rng.random(side) + 0.1) * part) @ basis.T).ravel() for part in (inside, ~inside)]


def _exponential(rng):
    x = rng.normal()
    return np.array([x, 1, np.exp(x)]), rng.random() * np.array([-np.exp(x), np.exp(x) * (x - 1), 1])


def planted(kind, seed, spread=0.0, degenerate=False, size=12):
    """A model, its data and its optimum. Rows, columns and the objective have units up to 10^±spread."""
    rng, units = np.random.default_rng(seed), np.random.default_rng(seed + 1)
    n = int(rng.integers(size // 3, size + 8))
    x = rng.normal(size=n) * (rng.random(n) > 0.3 * degenerate)
    columns, objective = 10 ** units.uniform(-spread, spread, n), 10 ** units.uniform(-spread, spread)
    parts = [
        ("{} >= 0", *_linear(rng, 2 * n if kind in ("lp", "qp") else n // 2, degenerate)),
        ("{} == 0", np.zeros(n // 4), rng.normal(size=n // 4)),
    ]
    for _ in range(3 * (kind == "socp")):
        parts.append(("({0}[1], {0}[2:end]) in soc", *_second_order(rng, 4)))
    for _ in range(2 * (kind == "sdp")):
        parts.append(("reshape({}, 4, 4) >> 0", *_semidefinite(rng, 4)))
    for _ in range(3 * (kind == "exp")):
        parts.append(("({0}[1], {0}[2], {0}[3]) in exp_cone", *_exponential(rng)))
    lines, data, gradient = [f"variable x({n})"], {}, np.zeros(n)
    for k, (form, slack, dual) in enumerate(part for part in parts if len(part[1])):
        A = np.round(rng.normal(size=(len(slack), n)), 2) * (rng.random((len(slack), n)) > 0.6 * degenerate)
        if ">>" in form:
            A = A + A.reshape(4, 4, n).swapaxes(0, 1).reshape(16, n)
        rows = 10 ** units.uniform(-spread, spread, len(slack) if form.startswith("{}") else 1)
        data |= {f"A{k}": rows[:, None] * A * columns, f"b{k}": rows * (slack - A @ x)}
        lines += [f"r{k} = A{k}*x + b{k}", f"c{k}: {form.format(f'r{k}')}"]
        gradient += A.T @ dual
    root = rng.normal(size=(n // 2 * (kind == "qp"), n))
    cost = gradient - 2 * root.T @ root @ x
    data["c"] = objective * cost * columns
    if len(root):
        data["F"] = np.sqrt(objective) * root * columns
    lines.append("minimize c'*x" + " + sum_squares(F*x)" * bool(len(root)))
    return "\n".join(lines), data, objective * (cost @ x + np.sum((root @ x) ** 2))
