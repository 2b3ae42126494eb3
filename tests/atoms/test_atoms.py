"""Every atom in the registry: its value, its rule, and what it claims of itself."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import scipy.stats
from samples import ATOMS, WITHOUT_CONE_FORM, Sample
from support import assert_optimum, checked, finite_difference, optimum, rewriter_of, value, value_at

import cvxc
from cvxc.atoms import BUILTINS
from cvxc.atoms.power import Power
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.program import Block, Program
from cvxc.conic.run import Run
from cvxc.conic.solve import solve
from cvxc.linalg.matrix import Matrix
from cvxc.model.convexity import CONCAVE, CONVEX, DECREASING, INCREASING, NONNEGATIVE, NONPOSITIVE
from cvxc.passes.attributes import DcpTable


def along(function):
    def reduced(x, *settings, dim=None, **options):
        if dim is None:
            return function(x.ravel(), *settings, **options)
        return np.expand_dims(
            np.apply_along_axis(lambda v: number(function(v, *settings, **options)), dim - 1, x), dim - 1
        )

    return reduced


def number(result):
    return result.value if isinstance(result, cp.Expression) else result


def extreme(of_one, of_several):
    return lambda *x, dim=None: along(of_one)(x[0], dim=dim) if len(x) == 1 else of_several(np.broadcast_arrays(*x), 0)


def eigenvalues(matrix):
    return scipy.linalg.eigh(matrix, eigvals_only=True)


def cox_loss(z, time, event, start=-np.inf, ties="breslow"):
    z, time, event, total = z.ravel(), time.ravel(), event.ravel() == 1, 0.0
    for at in set(time[event]):
        tied, at_risk = event & (time == at), np.exp(z[(start < at) & (time >= at)]).sum()
        shares = np.arange(tied.sum()) / tied.sum() * (ties == "efron")
        total += np.log(at_risk - shares * np.exp(z[tied]).sum()).sum() - z[tied].sum()
    return total


REFERENCES = {
    "sum": along(np.sum),
    "mean": along(np.mean),
    "cumsum": lambda x, dim=1: np.cumsum(x, dim - 1),
    "diff": lambda x, k=1, dim=1: np.diff(x, int(k), dim - 1),
    "dot": np.vdot,
    "trace": np.trace,
    "diag": lambda x: np.diag(x.ravel() if 1 in x.shape else x),
    "reshape": lambda x, rows, cols=1: x.reshape(int(rows), int(cols), order="F"),
    "vec": lambda x: x.ravel("F"),
    "upper_tri": cp.upper_tri,
    "kron": np.kron,
    "conv": lambda x, y: scipy.signal.convolve(x.ravel(), y.ravel()),
    "abs": np.abs,
    "pos": cp.pos,
    "neg": cp.neg,
    "hinge": lambda z: cp.pos(1 - z),
    "scalene": cp.scalene,
    "pinball": lambda r, tau: np.where(r > 0, tau * r, (tau - 1) * r),
    "max": extreme(np.max, np.max),
    "min": extreme(np.min, np.min),
    "cummax": lambda x, dim=1: cp.cummax(x, dim - 1),
    "ptp": along(cp.ptp),
    "sum_largest": along(cp.sum_largest),
    "sum_smallest": along(cp.sum_smallest),
    "cvar": along(cp.cvar),
    "dotsort": lambda x, weights: cp.dotsort(x.ravel(), np.ravel(weights)),
    "norm1": along(cp.norm1),
    "norm_inf": along(cp.norm_inf),
    "tv": lambda x: cp.tv(x.ravel() if 1 in x.shape else x) if x.size > 1 else 0.0,
    "square": np.square,
    "sum_squares": along(cp.sum_squares),
    "quad_form": lambda x, P: x.ravel() @ P @ x.ravel(),
    "quad_over_lin": lambda x, y: np.sum(x**2, axis=None if y.size == 1 else 1) / y.ravel(),
    "norm2": along(np.linalg.norm),
    "norm_fro": along(np.linalg.norm),
    "huber": cp.huber,
    "berhu": lambda x, d=1: np.where(abs(x) < d, abs(x), (x**2 + d**2) / (2 * d)),
    "sqrt": np.sqrt,
    "inv_pos": cp.inv_pos,
    "harmonic_mean": along(cp.harmonic_mean),
    "var": along(lambda x, ddof=0: np.var(x, ddof=ddof)),
    "std": along(lambda x, ddof=0: np.std(x, ddof=ddof)),
    "power": np.power,
    "pow_abs": lambda x, p: abs(x) ** p,
    "pow_pos": lambda x, p: x.clip(0) ** p,
    "norm": along(np.linalg.norm),
    "mixed_norm": lambda x, p=2, q=1: np.linalg.norm([np.linalg.norm(row, p) for row in x], q),
    "geo_mean": lambda x, weights=None: np.exp(np.average(np.log(x.ravel()), weights=weights)),
    "inv_prod": lambda x: 1 / np.prod(x),
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "entr": cp.entr,
    "rel_entr": cp.rel_entr,
    "kl_div": cp.kl_div,
    "log_sum_exp": along(cp.log_sum_exp),
    "logistic": cp.logistic,
    "xexp": cp.xexp,
    "log_normcdf": scipy.stats.norm.logcdf,
    "cox_loss": cox_loss,
    "lambda_max": lambda M: eigenvalues(M)[-1],
    "lambda_min": lambda M: eigenvalues(M)[0],
    "lambda_sum_largest": lambda M, k: cp.lambda_sum_largest(M, int(k)),
    "lambda_sum_smallest": lambda M, k: cp.lambda_sum_smallest(M, int(k)),
    "sigma_max": lambda A: np.linalg.norm(A, 2),
    "norm_nuc": lambda A: np.linalg.norm(A, "nuc"),
    "matrix_frac": lambda X, M: np.trace(X.T @ np.linalg.inv(M) @ X),
    "tr_inv": lambda M: np.trace(np.linalg.inv(M)),
    "log_det": lambda M: np.log(np.linalg.det(M)),
    "det_rootn": lambda M: np.linalg.det(M) ** (1 / len(M)),
    "trace_sqrtm": lambda M: np.trace(scipy.linalg.sqrtm(M)),
}

# Shapes and settings that take another branch than the registry's samples do.
EDGES = """
sum(-2); mean([1, -2, 4], dim=1); cumsum(3); diff([1; 4; 2], 0); dot(2, -3); diag(-2); diag([1, -2]); vec([1, -2])
kron(2, [1; -3]); conv([1, -2, 4], 3); reshape([1, 2], 2); pos(-1); neg(-1); hinge(0.5); scalene([-1, 2], 0, 1)
pinball([-1; 2], 1); pinball(-2, 0); max(-2); min(3); max([1, -2; 0, 3], [0.5, 1]); max(1, [2; -1]); min(2, 1, 3)
cummax(-1); ptp(2); sum_largest(-2, 1); sum_largest([1, 5, -2], 3); sum_smallest([1, -2, 3; 4, 5, -7], 2, dim=1)
cvar([1, 4, -2], 0); cvar([1, -2, 3; 4, 5, -7], 0.5, dim=2); dotsort(-2, 3); dotsort([1, -2; 4, 3], [2; 2; 1])
norm1(-2); norm_inf(-2); norm_inf([1, -4], dim=1); tv(2); tv([1, 4, 2]); tv([1, 4, 2; 0, -1, 3]); sum_squares(-2)
sum_squares([1, -2], dim=1); sum_squares([1; -2], dim=2); quad_form(-2, 3); quad_form([1, -2], [2, 3; -1, 3])
quad_form([1; -2], [1e4, 1; 1, 1e-3]); quad_over_lin(-2, 3); quad_over_lin([1; -2], [2; 3]); norm2(-2); norm2([1, -2])
norm2([1, -2], dim=1); norm_fro(-2); norm_fro([1, -2, 3; 4, 5, -7], dim=1); sqrt(2); sqrt([1, 2, 3]); inv_pos(2)
harmonic_mean(2); harmonic_mean([3, 0.5, 1; 1, 2, 4], dim=1); var(2); std(2); power(-2, 2); power(2, 0.5)
power([-1, 2], 1); power([-1, 2], 0); pow_abs([-1, 2], 1); pow_abs([-1, 2], 2); pow_pos([-1, 2], 1); pow_pos(2, 1.5)
norm(-2, 3); norm([1, -2], 1); norm([1, -2, 3; 4, 5, -7], 3, dim=2); mixed_norm(-2); mixed_norm([1, -2; 3, 1], 3, 1.5)
geo_mean([2, 3]); geo_mean([2; 3], weights=[1; 2]); geo_mean([2; 3], weights=[0; 2]); inv_prod([1, 2; 3, 1])
exp(-1); log(2); log1p(-0.5); entr(2); rel_entr(2, [1, 3]); kl_div(2, 3); log_sum_exp(-2); logistic(-1); xexp(1)
log_sum_exp([1, -2, 3; 0, 1, -1], dim=1); lambda_min(-2); lambda_sum_largest(3, 1); lambda_sum_smallest([2, 1; 1, 0], 2)
sigma_max(-2); sigma_max([1; -2]); norm_nuc(-2); norm_nuc([1, -2]); matrix_frac(-2, 3); matrix_frac([1, -2], 3)
trace_sqrtm(4); inv_prod(2)
"""


def split(text):
    return [call + ")" for line in text.strip().splitlines() for call in line[:-1].split("); ")]


LISTED = list(dict.fromkeys(text for name in ATOMS for text in BUILTINS[name].samples))
listed, every = pytest.mark.parametrize("text", LISTED), pytest.mark.parametrize("text", LISTED + split(EDGES))
sample_of = cache(Sample.of)


def reference(sample):
    def setting(keyword, text):
        matrix = value(text)
        return int(text) if keyword == "dim" else matrix.item() if matrix.size == 1 else matrix.ravel()

    positional = [setting(keyword, text) for keyword, text in sample.settings if keyword is None]
    named = {keyword: setting(keyword, text) for keyword, text in sample.settings if keyword}
    result = np.asarray(number(REFERENCES[sample.name](*sample.operands, *positional, **named)), float)
    return result if result.ndim == 2 else result.reshape(-1, 1)


def node_of(sample, attribute=""):
    analysis = checked(f"{sample.declarations(attribute)}e = {sample.call('x{}')}", sample.data)
    node = analysis.symbols["e"].value
    if isinstance(node, Power):  # It learns the sign of its argument from a rewrite rule.
        node = rewriter_of(analysis).rewrite(node)
    variables = analysis.variables
    return node, lambda one: value_at(node, variables, {f"x{at}": one.operands[at] for at in one.free})[0]


def in_domain(sample):
    try:
        value(sample.call(), sample.data)
    except cvxc.CvxError:
        return False
    return True


def aim(sample):
    return "minimize" if DcpTable({}).curvature(node_of(sample)[0]) & CONVEX else "maximize"


def weights_for(result):
    """All different, so that entries in the wrong order change the objective."""
    return 1 + np.arange(result.size).reshape(result.shape) / result.size


def test_every_function_has_samples():
    assert all(one.samples for one in BUILTINS.values())
    assert {sample_of(text).name for text in LISTED} == set(REFERENCES)


@every
def test_value(text):
    sample, rng = sample_of(text), np.random.RandomState(0)
    np.testing.assert_allclose(value(text), reference(sample), rtol=1e-10, atol=1e-12, strict=True)
    for other in filter(in_domain, (sample.random(rng, sign) for sign in (1, 0, -1))):
        np.testing.assert_allclose(value(other.call(), other.data), reference(other), 1e-10, 1e-12, strict=True)


def assert_weighted(sample, source, data, expected, every_way=False):
    if sample.name in WITHOUT_CONE_FORM:
        assert optimum(source, data) == pytest.approx(np.vdot(data["W"], expected))
    else:
        assert_optimum(source, data, np.vdot(data["W"], expected), every_way=every_way)


def assert_pinned(sample, every_way=False):
    expected = reference(sample)
    pins = "".join(f"\nx{at} == a{at}" for at in sample.free)
    source = f"{sample.declarations()}{aim(sample)} sum(W .* {sample.call('x{}')}){pins}"
    data = {**sample.data, "W": weights_for(expected)}
    assert_weighted(sample, source, data, expected, every_way)


@every
def test_rule_with_pinned_arguments(text):
    assert_pinned(sample_of(text), every_way=text in LISTED)


@listed
def test_rule_with_the_other_sign(text):
    sample = sample_of(text)
    negated = sample.at(-x if at == 0 else x for at, x in enumerate(sample.operands))
    if in_domain(negated):
        assert_pinned(negated)
    else:  # the rule must keep to the domain
        pins = "".join(f"\nx{at} == a{at}" for at in sample.free)
        source = f"{sample.declarations()}{aim(sample)} sum({sample.call('x{}')}){pins}"
        assert cvxc.solve(source, negated.data, plain=True).status == "infeasible"


@pytest.mark.parametrize(
    "text", ["dot([1; -2], [3; 5])", "kron([1, -2; 0, 3], [2, 1, -1])", "conv([1; -2], [2; 1; 4])"]
)
def test_product_with_the_constant_first(text):
    sample = sample_of(text)
    assert_pinned(Sample(sample.name, sample.operands, (), (0,)))


@every
def test_rule_in_a_loop(text):
    first = sample_of(text)
    turns = [first, first.random(np.random.RandomState(1), 1)]
    expected = np.array([reference(one) for one in turns])
    data = {**first.data, "W": weights_for(expected)}
    data |= {f"a{at}": np.array([one.operands[at] for one in turns]) for at in first.free}
    pins = "".join(f"\nx{at}[k] == a{at}[k] for k in 1:2" for at in first.free)
    source = f"{first.declarations(turns=2)}{aim(first)} sum(sum(W[k] .* {first.call('x{}[k]')}) for k in 1:2){pins}"
    assert_weighted(first, source, data, expected)


@pytest.mark.parametrize("name", ATOMS)
@pytest.mark.parametrize("form", ["term", "cones"])
@pytest.mark.filterwarnings("ignore:.*is 1×1")
def test_derivatives_of_the_solution(name, form):
    """The atom pulls its arguments from their targets: as a term of the objective, or by its rule in a constraint."""
    rng = np.random.default_rng(1)
    sample = sample_of(BUILTINS[name].samples[0]).random(rng, -1 if name == "neg" else 1)
    at, value, sign = sample.free[0], reference(sample), 1 if aim(sample) == "minimize" else -1
    near = " + ".join(f"sum_squares(x{one} - a{one})" for one in sample.free)
    term, target = f"sum({sign}*W .* {sample.call('x{}')})", f"a{at}"
    V, way = rng.uniform(0.5, 2, (2, *sample.operands[at].shape))
    data, e = {**sample.data, "W": weights_for(value), "V": V, "w": 0.21}, f"sum(V .* x{at})"
    source, plain = f"{sample.declarations()}minimize {near} + w*{term}", False
    if form == "cones" and name not in WITHOUT_CONE_FORM:
        level = sign * np.vdot(data["W"], value)
        source, plain = f"{sample.declarations()}minimize {near}; {term} <= w", True
        data["w"] = level - 0.07 * abs(level) - 1e-3
    solution, way = cvxc.solve(source, data, plain=plain), way + way.T if sample.is_symmetric(at) else way
    found = solution.derivative(e, "w") + np.vdot(solution.derivative(e, target), way)
    assert found == pytest.approx(finite_difference(source, data, e, {"w": 1, target: way}, 1e-3), rel=3e-3, abs=1e-4)


@pytest.mark.parametrize(("attribute", "sign"), [("", 0), ("nonneg", 1), ("nonpos", -1)])
@listed
def test_dcp_attributes_at_random_points(text, attribute, sign):
    sample, rng, slack = sample_of(text), np.random.RandomState(2), 1e-9
    (node, function), dcp = node_of(sample, attribute), DcpTable({})
    for turn in range(8):
        a, b = (sample.random(rng, sign or turn % 2) for _ in range(2))
        try:
            at_a, at_b = function(a), function(b)
        except cvxc.CvxError:
            continue
        middle = function(sample.at((x + y) / 2 for x, y in zip(a.operands, b.operands, strict=True)))
        assert not dcp.curvature(node) & CONVEX or (middle <= (at_a + at_b) / 2 + slack).all()
        assert not dcp.curvature(node) & CONCAVE or (middle >= (at_a + at_b) / 2 - slack).all()
        assert not dcp.sign(node) & NONNEGATIVE or (at_a >= -slack).all()
        assert not dcp.sign(node) & NONPOSITIVE or (at_a <= slack).all()
        for at in sample.free if not sample.is_symmetric(0) else ():
            way = dcp.monotonicity(node)[at].at(dcp.sign(node.args[at]))
            if way and not sample.is_symmetric(at):
                moved = (x + 0.2 * rng.rand(*x.shape) * (k == at) for k, x in enumerate(a.operands))
                change = function(a.at(moved)) - at_a
                assert not way & INCREASING or (change >= -slack).all()
                assert not way & DECREASING or (change <= slack).all()


def terms_of(text):
    """The functions that the numeric program gets for a sample, if its atom stays whole in the objective."""
    sample = sample_of(text)
    source = f"{sample.declarations()}{aim(sample)} sum(2*{sample.call('x{}')})"
    blocks = cvxc.compile(source, sample.data)._compiled.program.rows.blocks
    return [block.function for block in blocks if not block.function.is_indicator]


def within_domain(function, rng):
    r = rng.uniform(0.2 if function.domain else -2, 2, function.dimension)
    return r + 5 * function.domain.never_negative() if function.domain and function.dimension > 1 else r


def least_of_cone_form(function, r):
    """The cone form's optimum for one group, and its slope in r, by Clarabel alone."""
    form, size = function.cone_form(), len(r)
    pins = Block.constraint(ZERO, Matrix.of(np.eye(size, len(form.cost))), -r)
    blocks = [pins, *(Block.constraint(*one) for one in form.constraints)]
    program = Program.of(form.cost, blocks, np.diag(np.append(np.zeros(size), form.curvatures)), form.offset)
    verdict = solve(program, Run(), optimize=False).verdict
    return verdict.objective, -verdict.point.y[:size]


def own_values(function, r):
    return function.value(r), function.derivatives(r)[0]


@listed
def test_a_term_agrees_with_its_cone_form(text):
    rng, h = np.random.default_rng(0), 1e-5
    for function in terms_of(text):
        r = within_domain(function, rng)
        least, slope = least_of_cone_form(function, r) if function.has_cone_form else own_values(function, r)
        assert function.value(r) == pytest.approx(least, rel=1e-5, abs=1e-7)
        assert (function.slopes[0] - 1e-4 <= slope).all() and (slope <= function.slopes[1] + 1e-4).all()
        if function.is_smooth:
            (gradient, hessian), d = function.derivatives(r), rng.normal(size=len(r))
            assert gradient == pytest.approx(slope, rel=1e-3, abs=1e-4)
            assert gradient @ d == pytest.approx((function.value(r + h * d) - function.value(r - h * d)) / (2 * h))
            change = (function.derivatives(r + h * d)[0] - function.derivatives(r - h * d)[0]) / (2 * h)
            assert hessian @ d == pytest.approx(change, rel=1e-6, abs=1e-8)


@listed
def test_a_term_says_how_it_flattens_out(text):
    for function in (one for one in terms_of(text) if one.is_smooth and one.dimension == 1):
        ends = [(-20.0, function.slopes[0])] * (not function.positive_domain) + [(20.0, function.slopes[1])]
        reached = [function.derivatives(np.full(1, x))[0][0] == slope for x, slope in ends if np.isfinite(slope)]
        assert not reached or function.is_asymptotic == (not any(reached))
        assert function.curved_radius > 0 or len(reached) < 2


@listed
def test_a_term_has_its_recession_function(text):
    rng, far = np.random.default_rng(0), 1e12
    for function in terms_of(text):
        for d in (within_domain(function, rng) for _ in range(4)):
            with np.errstate(all="ignore"):
                slope, seen = function.recession(d) @ d, function.value(far * d)[0] / far
            assert seen > 5 if np.isinf(slope) else seen == pytest.approx(slope, abs=1e-2)
