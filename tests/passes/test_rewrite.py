"""Textbook spellings are accepted and keep their value and shape; near misses are refused."""

import re

import numpy as np
import pytest
from support import assert_same_program, checked, optimum, refusal, value_at

import cvxc
from cvxc.model.convexity import CONCAVE, CONVEX
from cvxc.passes.attributes import DcpTable
from cvxc.passes.rewrite.rewriter import Rewriter
from cvxc.passes.rewrite.rules import RULES

rng = np.random.RandomState(0)
A = rng.randn(4, 3)
DATA = {"A": A, "P": A.T @ A, "a": rng.randn(3), "w": rng.uniform(0.5, 2, 3), "C": rng.uniform(0.5, 2, (3, 2))}
DATA |= {"prob": [0.3, 0, 0.7], "flag": [1, 0, 1], "count": [2, 0, 3], "mask": [[0, 2, 0], [1, 0, 1], [1, 1, 0.5]]}
VARIABLES = {  # each with its shape and attribute
    **dict.fromkeys("st", ((1, 1), "")),
    **dict.fromkeys("uv", ((1, 1), "nonneg")),
    **dict.fromkeys("xy", ((3, 1), "")),
    **dict.fromkeys("pq", ((3, 1), "nonneg")),
    "m": ((1, 1), "nonpos"),
    "L": ((3, 2), ""),
    "Q": ((3, 2), "nonneg"),
    "M": ((3, 3), "symmetric"),
}

# A spelling may follow definitions, which end in `;`.
CONVEX_SPELLINGS = """
(w + 1)'*pos(x) - w'*neg(x)
3*pos(x) - w.*neg(x)
0.1*min(x, 1) + 0.2*pos(x - 1)
2*norm1(L) - sum(pos(-L/2))
max(3*max(x, 0) + min(x, 0) - a)
s^2 + s*t + t^2 + 2*pos(s) - neg(s)
log(mask*exp(x) + 1)
mu = exp(x); w.*log(w./mu)
V = poly_features([10; 11; 12], 2); tr_inv(V'*diag(p)*V)
max(abs(x - a))
max(abs(L))
max(abs(L), dim=1)
x.*x
L.*L
(2*x).*(x/3)
(x - a).*w.*(x - a)
(x - a).*(2*x + 1)
r = A*x - 1; r.*r
s*s
norm2(x)^2
(3*norm2(x - a))^2
n = norm(x); n^2
n = norm(x); n*n
norm2(L, dim=1).^2
x'*x
x'*x/2
-x'*(-x)
dot(x, x)
dot(L, L)
x'*P*x
0.5*x'*P*x
x'*(P*x)
(P*x)'*x
dot(x, P*x)
(x - a)'*P*(x - a)
(a - x)'*P*(a - x) + a'*x
x'*A'*A*x
x'*diag(w)*x
(A*x - 1)'*(A*x - 1)
r = x - a; g = P*r; r'*g
r = x'; r*P*r'
x'*(x + a)
(x - a)'*(x + a)
x'*x - 2*x'*y + y'*y
s^2 + s*t + t^2
t*s + t^2 + s*s
2*(s^2 - s*t) + t^2 + abs(s)
s^2 - 2*s*t + t^2
2*s^2 - s^2
(s + t)*(s - t) + 2*t^2
x.^2 + x.*y + y.^2
L.^2 - L.*Q + Q.^2
w.*x.^2 + w.*x.*y + w.*y.^2
sum(x.^2) - sum(x)^2/3
exp(s^2 + s*t + t^2)
trace(L*L')
trace(L'*L)
2*trace((L - C)'*(L - C))
trace(L'*P*L)
trace(M*M) + 0*s
sum(x[i]*x[j]*P[i, j] for i in 1:3, j in 1:3)
sum(P[i, j]*x[i]*x[j] for i in 1:3, j in 1:3)/2 - sum(x)
sum(x[i]*sum(P[i, j]*x[j] for j in 1:3) for i in 1:3)
sum(L[:, k]'*P*L[:, k] for k in 1:2)
sum(x[i]^2 + x[i]*y[i] + y[i]^2 for i in 1:3)
[x[i]^2 - x[i]*x[i+1] + x[i+1]^2 for i in 1:2]
abs(x).^3
max(0, 1 - x).^2
sum_squares(neg(x))
hinge(x).^1.5
pos(abs(x) - 0.5)
max(abs(L) - w, 0)
sqrt(sum_squares(x))
sum_squares(x)^0.5
sqrt(x'*x)
sqrt(x'*P*x)
sqrt(2*quad_form(x, P) + s^2)
sqrt(s^2 + 1)
sqrt(1 + 4*(s - 1)^2 + t^2)
sqrt(s^2 + 2*s + 2)
sqrt(s^2 + s*t + t^2)
sqrt(x.^2 + 1)
sqrt(x.^2 + w + s^2)
sqrt(x'.^2 + w')
sqrt(L.^2 + Q.^2)
sqrt(L.^2 + w)
sqrt(L.^2 + x.^2 + C[1, :])
sqrt(sum(C.*L.^2 + sum_squares(L, dim=2), dim=1))
sqrt(sum(x.^2))
sqrt(sum(w.*x.^2))
sqrt(w'*x.^2)
sqrt(mean((A*x - 1).^2))
sqrt(sum(L.^2, dim=1))
sqrt(sum(L.^2, dim=2) + 1)
sqrt(sum(L.^2 + Q.^2, dim=2))
sqrt(sum_squares(L, dim=1) + 1)
sqrt(sum_squares(x) + w)
sqrt(sum(x[i]^2 for i in 1:3))
sqrt(sum((x[i] - x[j])^2 for i in 1:3, j in i+1:3))
sqrt(sum(sum_squares(L - i) for i in 1:2, j in i+1:3))
sqrt(sum(L[:, k].^2 for k in 1:2))
sum(sqrt(x[i]^2 + w[i]) for i in 1:3)
sum(sqrt(x[i]^2 + x[i]*y[i] + y[i]^2) for i in 1:3)
e = s^2; f = e + 1; sqrt(f)
log(1 + exp(s))
log(exp(-a.*x) + 1)
log1p(exp(x))
log(2 + 3*exp(L))
e = exp(x); log(1 + e)
log(exp(s) + exp(t))
log(exp(x) + exp(y) + w.*exp(s) + 1)
log(exp(L) + exp(x))
log(sum(exp(x)))
log(mean(exp(x)))
log(1 + sum(exp(x)))
log(w'*exp(x))
log(sum(exp(L), dim=2))
log(sum(exp(L), dim=1)/2)
log(sum(w[i]*exp(x[i]) for i in 1:3))
log(sum(exp(x[i] - x[j]) for i in 1:3, j in 1:2))
log(sum(exp(x[i] - x[j]) for i in 1:3, j in i+1:3))
log(sum(exp(L[:, k]) for k in 1:2))
sum(log(sum(exp(x[j]) for j in 1:i)) for i in 1:3)
sum(log(1 + exp(-a[i]*x[i])) for i in 1:3)
-log(sigmoid(x))
-log(1 - 1/(1 + exp(-s)))
-log(exp(s)/(1 + exp(s)))
p.*log(p)
log(Q).*Q*2
p'*log(p)
dot(log(p), p)
(1 - u/9)*log(1 - u/9)
p.*log(2*p)
p.*log(p./w)
p.*log(p./q)
p'*log(p./q)
3*u*log(u/v)
p.*log(p/u)
prob.*log(prob./q)
sum(p[i]*log(p[i]/q[i]) for i in 1:3)
sum(w[i]*p[i]*log(p[i]) for i in 1:3)
sum(p[i]*log(p[i]/w[i]) for i in 1:3)
p.*exp(p)
2/u
w./p
1/Q
-1/m
1/(u*v)
1/u^2
1/sqrt(u)
s^2/u
(s - 1)^2/(2*u + 1)
-s^2/m
x.^2./p
x.^2/u
s^2./p
x.^2./Q
L.^2./Q
L.^2./p
x'*x/u
x'*P*x/u
(s^2 + 1)/u
s*s/u
sum(x[i]^2/p[i] for i in 1:3)
trace(inv(M))
2*trace(inv(M + P))
N = inv(M); trace(3*N)
trace(P*inv(M))
trace(L'*inv(M)*L)
x'*inv(M)*x
a'*inv(M)*a
(x - a)'*inv(M)*(x - a)/2
sum(A[i, :]*inv(M)*A[i, :]' for i in 1:4)
log(det(inv(M)))
det(M)^(-1/3)
abs(x).*sqrt(abs(x))
x.^2.*sqrt(abs(x))
p.*sqrt(p)
exp(s)^0.5
exp(x).^-0.5
exp(s)*exp(2*t)
exp(s)/u
1/exp(s)
u^-0.5*v^-2
1./(p.*q)
1/prod(p)
u^3/v^2
u^3/v
p.^2.5./(q.*sqrt(u))
s^4/(u*v)
(u + 2)/(u + 1)
log(1 + 1/u)
log1p(w./p)
log(1/u + 2/v^2)
log((u + 3)/(u + 1))
u*huber(s/u)
u*huber(x/u, 0.5)
sum(u + u*huber((A*x - 1)/u, 1.35))
u*sum(huber(x/(2*u)))
p.*huber(x./p)
Q.*huber(L./Q - C)
Q.*berhu(x./Q)
p.*exp(x./p)
p'*exp(x./p)
p.*(x./p).^4
Q.*sqrt(1 + (L./Q).^2)
Q.*log(exp(L./Q) + exp(-x./Q))
u*exp(abs(s)/u)
u*log(mean(exp(A*x/u))/0.05)
u*log_sum_exp(L/u, dim=2)
u*log(sum(exp(x[i]/u) for i in 1:3))
u*norm([x/u; 1], 3)
u*lambda_max(M/u - P)
-u*log_det(M/u)
(u + v)*logistic(s/(u + v))
sum(p[i]*huber(x[i]/p[i] - w[i]) for i in 1:3)
sum(p[i]*sum(exp((x[j] - i)/p[i]) for j in 1:3) for i in 1:3)
"""
CONCAVE_SPELLINGS = """
c = sigmoid(x); log(c.^flag.*(1 - c).^(1 - flag))
c = 1./(1 + exp(-x)); log(c.^count.*(1 - c).^(4 - count))
c = exp(x)./(1 + exp(x)); log(prod(c.^flag.*(1 - c).^(1 - flag)))
c = normcdf(x); log(c.^flag.*(1 - c).^(1 - flag))
c = sigmoid(x); log(flag.*c + (1 - flag).*(1 - c))
c = normcdf(x); log(where(flag == 1, c, 1 - c))
c = 1 - exp(-exp(x)); log(c.^flag.*(1 - c).^(1 - flag))
c = sigmoid(x); [log(c[i]^flag[i]*(1 - c[i])^(1 - flag[i])) for i in 1:3]
c = sigmoid(x); log(c.*(1 - c)/2)
c = sigmoid(x); -rel_entr(flag, c) - rel_entr(1 - flag, 1 - c)
mu = w.*exp(x); log(mu.^count.*exp(-mu)./exp(lgamma(count + 1)))
mu = exp(x); -kl_div(count, mu)
mu = exp(x); count.*log(mu./(mu + w)) + w.*log(w./(mu + w))
mu = exp(x); log((1 - mu./(mu + 2)).^2.*(mu./(2 + mu)).^count)
mu = exp(x); log(1./(1 + mu./w))
e = exp(u*log(w) - x); log((u*e./w./(1 + e).^2).^flag.*(1./(1 + e)).^(1 - flag))
log(u/sqrt(2*pi)*exp(-(u*w - x).^2/2))
log(exp(x)./(mask*exp(x)))
x - log(cumsum(exp(x)))
log(sum(eye(3).*softmax([x, y, a], dim=2), dim=2))
log(exp(x[1:2])./sum(exp(x), by=[1; 1; 2]))
log(u^2/u)
log(m*u*m)
log(normcdf(x + p) - normcdf(x))
log(normcdf(-x) - normcdf(-x - p))
log(2*(1 - normcdf(L - Q)) - 2*(1 - normcdf(L)))
[log(normcdf(x[i] + u) - normcdf(x[i])) for i in 1:3]
F = normcdf([x, x + p]); log(F[:, 2] - F[:, 1])
F = normcdf([s - x, s + u - x]); log([F[:, 1], F[:, 2] - F[:, 1], 1 - F[:, 2]])
F = [zeros(3), sigmoid([s - x, s + u - x]), ones(3)]; log(diff(F, dim=2))
F = [zeros(3), normcdf([s - x, s + u - x]), ones(3)]; log(sum(eye(3).*diff(F, dim=2), dim=2))
log(exp(x + p)./(1 + exp(x + p)) - exp(x)./(1 + exp(x)))
log(exp(-exp(x)) - exp(-exp(x + p)))
log((1 - exp(-exp(x + p))) - (1 - exp(-exp(x))))
log(exp(-w.*exp(x)) - exp(-2*w.*exp(x)))
(w - 0.2)'*pos(x) - w'*neg(-x)
2*min(x, 1) - pos(x - 1) + 0.5*abs(2 - 2*x)
sum(0.1*max(x[i], 0) for i in 1:3) + sum(w[i]*min(x[i], 0) for i in 1:3)
s*(1 - s)
(x + 1).*(2 - x)
-x'*P*x
x'*(-P)*x
s*t - s^2 - t^2
sqrt(1 - s*s/9)
-p.*log(p)
p.*log(q./p)
p.*log(1./p)
sqrt(u*v)
sqrt(2*u*(v + 1))
(u*v)^0.5
sqrt(p.*q)
sqrt(Q*u)
log(u*v)
1/m
log(det(M))
d = det(M + P); 2*log(3*d)
det(M)^(1/3)
det(M)^(1/5)
sqrt(det(M[1:2, 1:2]))
trace(sqrtm(M))
sum(log(det(M + k*P)) for k in 1:2)
u^0.3*v^0.7
2*u^0.2*(v + 1)^0.3
p.^0.2.*q.^0.3*u^0.5
(u*v^2)^(1/3)
sqrt(u)*sqrt(v)
sqrt(u*v*u)^0.5
prod(p)^(1/3)
prod(Q)^0.1
prod(p.^(w/sum(w)))
prod([p[i]^(i/6) for i in 1:3])
log(prod(p))
log(u^2*v^3)
sum(p[i]^0.4*q[i]^0.6 for i in 1:3)
u/(u + 1)
w.*p./(2*p + w)
log(u/(u + 1))
p.*log(1 + q./p)
p.*log2(1 + w./p)
p'*log(1 + q./p)
-p'*log2(p)
log10(Q)
u*sqrt(v/u + 1)
"""
NEAR_MISSES = """
pos(x) - 2*neg(x) + abs(y)
2*pos(x) - neg(x + 1)
a'*pos(x) - w'*neg(x) + [9, 0, -9]*pos(x)
log(sigmoid(x) + sigmoid(y))
log(normcdf(x) + normcdf(y))
log(normcdf(x) - 2*normcdf(y))
log(normcdf(x) - sigmoid(y))
log((normcdf(x) - normcdf(y)).^2)
log((sigmoid(x) - sigmoid(y)).*(1 - exp(x)))
log(x.^count.*exp(-x))
log(s*t*exp(u))
log(prob.*sigmoid(x) + (1 - prob).*(1 - sigmoid(x)))
log(0.1 + 0.9*sigmoid(x))
kl_div(count, exp(x) + 1)
s*t
x.*y
x'*y
x'*[1, 0, 0; 0, -1e-9, 0; 0, 0, 1]*x
s^2 + 2.001*s*t + t^2
s*s*s
x[1]*x[2]
x.*x[3:-1:1]
trace(L[1:2, :]*L[1:2, :])
sum(x[i]*x[j] for i in 1:3, j in i+1:3)
a.*x.*x.*[1; -1; 1]
sqrt(s^2 - 1)
sqrt(s^2 - t^2)
sqrt(s^2 + t)
sqrt(s^2 + 2*s)
sqrt(sum_squares(x) + abs(s))
sqrt(s*t)
sqrt(u*v*u)
log(1 - exp(s) + exp(t))
log(exp(s) + t)
log(1 + s^2)
log([1, -1, 1]*exp(x))
u*log(v)
u*log(u)^2
s*log(s/t)
u*log(u/v + 1)
s*exp(s)
1/s
s^2/t
s/u
u/v
(s^2 - 1)/u
s^3
s^-1
det(M)
det(M)^(1/2)
x'*inv(M)*y
trace(diag([1; -1; 1])*inv(M))
inv(M)[1, 2]
u^0.4*v^0.7
u^1.5/v
u^2*v^2/t
sqrt(u/v)
s*sqrt(abs(s))
s^2/sqrt(abs(s))^5
prod(x)^(1/3)
prod(p)^0.5
prod(p.^[0.5; 0.5; -0.5])
s/(s + 1)
log(1 + 1/s)
log(u + 1/u)
log(1 + u/v)
t*huber(s/t)
u*huber(s/v)
u*huber(s/u + t)
u*huber(s/(u + 1))
u*exp(sqrt(v)/u)
p.*log_sum_exp(x./p)
p.*exp(cumsum(x./p))
u^2*exp(s/u)
"""


def model(line, rest="", point=None):
    """The spelling under the name `result`, after the variables that it uses, or after their values."""
    *definitions, last = re.split(r"; (?![^[]*\])", line)
    used = [name for name in VARIABLES if re.search(rf"\b{name}\b", line)]
    head = [] if point else [f"variable {name}{VARIABLES[name][0]} {VARIABLES[name][1]}" for name in used]
    return "\n".join([*head, *definitions, f"result = {last}", rest]), used


def random_point(seed):
    rng, point = np.random.RandomState(seed), {}
    for name, (shape, attribute) in VARIABLES.items():
        x = rng.uniform(0.3, 2, shape) * {"nonneg": 1, "nonpos": -1}.get(attribute, rng.choice([-1, 1], shape))
        point[name] = x @ x.T + np.eye(3) if attribute == "symmetric" else x
    return point


def as_written(line, point):
    """With numbers for the variables nothing is rewritten, and each operation is NumPy's."""
    if line.startswith("prob"):  # 0·log(0) has no value as it is written
        return np.array([[k * np.log(k / q) if k else 0] for k, q in zip(DATA["prob"], point["q"].flat, strict=True)])
    return checked(model(line, point=point)[0], DATA | point).symbols["result"].value.array


ACCEPTED = [(line, CONVEX) for line in CONVEX_SPELLINGS.strip().splitlines()]
ACCEPTED += [(line, CONCAVE) for line in CONCAVE_SPELLINGS.strip().splitlines()]


@pytest.mark.parametrize(("line", "curvature"), ACCEPTED, ids=[line for line, _ in ACCEPTED])
def test_spelling_keeps_its_value(line, curvature):
    found = checked(model(line, "result <= 0" if curvature is CONVEX else "result >= 0")[0], DATA)
    (constraint,) = found.model.constraints()
    for point in map(random_point, range(3)):
        rewritten = value_at(constraint.members[0], found.model.variables, point)[0]
        np.testing.assert_allclose(rewritten, as_written(line, point), 1e-9, 1e-11, strict=True)
    source, used = model(line, f"{'minimize' if curvature is CONVEX else 'maximize'} sum(vec(result))")
    source += "".join(f"\n{name} == at_{name}" for name in used)
    data = DATA | {f"at_{name}": point[name] for name in used}
    assert optimum(source, data) == pytest.approx(as_written(line, point).sum(), 1e-5, 1e-5)
    if "normcdf" in line or "exp(-" in line:  # These may have no cone form.
        assert optimum(cvxc.compile(source, data).reduction(), data) == pytest.approx(optimum(source, data), 1e-6)
    else:
        assert_same_program(source, data)


@pytest.mark.parametrize("line", NEAR_MISSES.strip().splitlines())
def test_near_miss_is_refused(line):
    for relation in ("<=", ">="):
        # Against a constant alone, a ratio or a product may be multiplied out.
        assert "cannot be shown convex" in str(refusal(model(line, f"variable k; result + k {relation} 1")[0], DATA))


def test_every_rewrite_is_tried_above():
    fired = set()

    def watched(rule):
        return lambda node, rewriter: (result := rule(node, rewriter)) and (fired.add(rule) or result)

    every = {rule for listed in RULES.values() for rule in listed}
    table = {kind: list(map(watched, listed)) for kind, listed in RULES.items()}
    for line, curvature in ACCEPTED:
        analysis = checked(model(line)[0], DATA)
        Rewriter(table, DcpTable(analysis.bounded_signs)).rewrite(analysis.symbols["result"].value, curvature)
    assert fired == every


@pytest.mark.parametrize(
    ("source", "expected"),
    {
        "variable s, t; maximize s + t; s^2 + t^2 <= 3 - s*t": 2,
        "variable s; minimize s + 4/s; 1 <= s <= 9": 4,
        "variable s; minimize s^3 - 3*s; s >= 0": -2,
        "variable s, t; maximize sqrt(s*t); s >= 0; t >= 0; s + t <= 4": 2,
        "variable s; minimize (s + 1)^2 + 0*s^1.5": 1,
        "variable s; minimize (s + 1)^2 + s^1.5": 1,
        "variable s; minimize (s + 1)^2 + 0*s*log(s)": 1,
        "variable s; minimize (s + 2)^4": 0,
        "variable s; minimize s + 8*(sqrt(s) + 1)^-1": 5,
        "variable s; minimize s/4 + sqrt(s)^-2": 1,
        "variable x(2) nonneg; minimize log_sum_exp(x)^2": np.log(2) ** 2,
    }.items(),
)
def test_signs_and_domains(source, expected):
    assert optimum(source) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("bound", ["s >= -1", "s[i] >= 1 for i in 1:1", "s >= i for i in 1:2", "s >= t", "s <= 1"])
def test_only_a_constant_bound_outside_loops_gives_a_sign(bound):
    assert "sign of `s`" in str(refusal(f"variable s, t; minimize t + 1/s; {bound}"))


def test_bound_in_a_function_that_goes_unused_gives_no_sign():
    function = "function f(z)\nvariable u\nminimize u\nu >= z; z >= 1\nend"
    assert "sign of `s`" in str(refusal(f"{function}\nvariable s; unused = f(s); minimize s + 1/s"))


@pytest.mark.parametrize(
    "body",
    ["x[i]*log(x[i]/i)", "i*x[i]*log(i*x[i])", "(x[i] - i)*(x[i] - i)", "sqrt(x[i]^2 + i)", "log(i + exp(x[i]))"],
)
def test_spelling_in_a_loop_is_not_unrolled(body):
    assert len(list(checked(f"variable x(50); {body} <= 1 for i in 1:50").model.constraints())) == 1


def test_two_lists_are_compared():
    source = "variable x(2); minimize sum([x[i] - i for i in 1:2].*[x[i] - i for i in 1:2].^3) + 1"
    assert optimum(source) == pytest.approx(1)
