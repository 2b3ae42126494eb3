"""Models that try the corners of typesetting, for the golden files and the renderers."""

from cvxc.atoms import BUILTINS
from cvxc.pipeline.inputs import Inputs, text_source
from cvxc.report.latex.layout import model_latex
from cvxc.syntax.parse import parse


def latex_of(source):
    inputs = Inputs(text_source(source), {})
    return model_latex(parse(inputs.source), inputs)


def _table(rows, cols):
    return "[" + "; ".join(", ".join(str(i * cols - j) for j in range(cols)) for i in range(rows)) + "]"


# Each line is typeset alone.
EXPRESSIONS = {
    "brackets": """
        x - (a - b) + (c - d) + -e - -f
        -(a + b) - (-(-c)) + (-a)*b + a*(-b) - (a*b)
        (a*b)' + a'*b + (a')' + (a + b)' + (-a)'
        -x^2 + (-x)^2 + (x^2)^3 + x^2^3 + x^-1 + 2^x + (2*x)^(a + b)
        a/(b*c) + a/b*c + a/b/c + a/(b/c) + (a/b)^2 + x^(1/n) + x^(a/(b*c)) + x^(a/b*c)
        -a/b + (-a + b)/c + 2*(1/3) + x*2 + 2*3 + 2*x + a*(b*c)
        norm2(A*x - b)^2/2 - x'*P*x*y*z/2 + sum(x)/n + (-sum(x))/n
        x.*y.*z + (A*x).*y + A*(x.*y) + (x.*y)*A + 2*x.*y + x./(y.*z) + x./y.*z
        x.^2 + x.^-1 + (x.*y).^(p + 1) + (-x.*y)*A
        rate*time + 2*rate + rate*(1 + x) + x*rate + rate^2*x
        (x > 0)'*y + sum(a == b) + ((a < b) != c)
        (x <= 1 and y <= 1) or x >= 3 or not (a or b) and not c
    """,
    "scripts": """
        x[i] + A[i, :]' + A'[i, j] + A[k][i, j] + x[i]^2 + (x^2)[i] + x[k[i]]
        t1[i] + t1' + t1^2 + X_new[i, :]' + (A*x)[i] + f(x)[i]
        x[2:end] + x[1:2:n] + x[i+1:n-1] + x[[1; 3]] + A[[1, 2; 3, 4]] + x[n/2]
        D[D[:, "site"] == "north", "age":"bmi"] + D[not held, :] + D[:, "cost"]'*x + D'["y"][i]
        pos(x)^2 + pos(x)[i] + norm2(x)^2 + sum_squares(x)^2 + inv(A)' + inv(A') + inv(A*B) + inv(A[k])
        sqrt(x)^3 + log_det(X)^2 + log(x)^2 + square(square(x)) + eye(n)[i, :]
    """,
    "names": """
        alpha + Omega + θ + λ₁ + lambda2 + x_max + beta_hat + σ̂ + w_alpha + above12
        max_speed + a_b_c + _x + x_ + __ + größe + é + 价格 + ω_ü + pi + inf + true
        theta + θ + x1 + x_1 + y1 + y[1] + y0 + y_new
        input + def + par + end_ + f_1(x) + phi(x) + größe(x, größe=1)
    """,
    "numbers": """
        0 + 1 + 0.1 + 2000 + 100000 + 1234567 + 0.0001 + 3.14159265 + 0.3333333333333333 + 0.30000000000000004
        1e6 + 1e-6*x + 2.5e-7*x + x*2.5e-7 + 1e-6^2 + 2.5e9^2 + 1e300 + 123456789012345678 + 100000000001
    """,
    "loops": """
        sum(x[i] for i in 1:n) + b + sum(x[i] + b for i in 1:n) - sum(-x[i] for i in 1:n)
        sum(x[i] for i in 1:n)*b + b*sum(x[i] for i in 1:n) + sum(x[i] for i in 1:n)^2 + (a*sum(x))*b
        sum((x[i] - x[j])^2 for i in 1:T, j in i+1:T if j - i <= 2) + sum(x[p] for p in plants if p != "a")
        max(x[i] for i in 1:n) + mean(x[i] for i in 1:2:n) + min(A[i, j] for i in 1:m, j in n:-1:1 if i < j)
        [x[i] - x[j] for i in 1:3, j in 1:2]' + (1:n) + (a:-s:b) + (0:0.1:1)
        abs(x[t+1] - x[t]) <= 0.5 for t in 1:T-1, k in ["a"; "b"] if t != 3
    """,
    "matrices": f"""
        [A, b; b', 1] >> [x; y]*[x, y] + [A, b; c] + [x]
        [1; 2; 3; 4; 5] + {_table(40, 1)} + {_table(1, 40)}
        {_table(12, 12)} << [a, b, c, d, e, f, g, h, i, j, k]
        [[x[i] for i in 1:n]; [y[i] for i in 1:n]]
    """,
    "functions": """
        norm(x) + norm(x, inf) + norm(x, p=3) + norm(X, 2, dim=1) + norm1(x/2) + huber(x) + huber(d=2, x=r)
        quad_form(x - y, A + B) + quad_form(rate, P)*z + c*quad_form(x, P) + kron(A, B)*x + kron(A*B, -C)
        hinge(a - b) + hinge(y*z) + log1p(-x) + max(0, x, y) + max(X, dim=1) + sum(x, by=g) + nonsense()
        log_sum_exp(x)*b + sum(sum(X, dim=1)) + sum(x - y) + prod(x)^(1/n) + 2*where(t > 1, x[t-1], 0)
        ones(n) + zeros(m + 1, n) + eye(n/2) + power(x, -2) + matrix_frac(x, A + B)
        (t, x) in soc
        (x, y/2, z) in power_cone(1/3)
    """,
    "text": r"""
        load("C:\input\$x$ 100% {a}_b & #1 ^ ~.csv")
        f("</div><script>alert(1)</script>&lt;", "\end{aligned}$$\]", "", "a  ""b"" `c' --- !` ^^5c", "[é] α 中 😀")
    """,
}

MODELS = {
    "declarations": """
        parameter A(m, n), b(m), D
        parameter lambda nonneg, S psd, k integer
        parameter gamma positive = 2
        parameter C(n, n) symmetric = eye(3)
        variable s, t, x(n), X(m + 1, n)
        variable u(n) nonneg, v positive, w(n) nonpos, z(n) binary, q(n) integer nonneg
        variable P(n, n) psd, N(n, n) nsd, Y(n, n) symmetric nonneg, L(n, n) lower_triangular, F(k, n, n) psd
        my_label: A*x + lambda*gamma*S*C*D <= b
    """,
    "complex": """
        parameter A(m, n); parameter w(m) nonneg
        variable x(n) complex, H(n, n) hermitian, P(n, n) hermitian psd, S(n, n) complex symmetric
        minimise norm2(w.*(A'*x)) + quad_form(x, H)
    """,
    "functions": """
        function huber(r) = 2*huber(r, 3)
        function unused(r) = r
        function dead_zone(r, d)
            variable u(rows(r))
            minimize sum_squares(r - u)
            subject to -d <= u <= d
        end
        parameter only_for_outputs = 3
        variable x(2)
        is_large = y > 1
        shown = x*only_for_outputs
        maximize -dead_zone(x - is_large, 1) - sum(huber(x))
        output o = unused(shown)
    """,
    "long": f"""
        minimize {" + ".join(f"c[{k}]*x[{k}]" for k in range(1, 31))}
        norm2({" - ".join(f"y[{k}]" for k in range(1, 41))}) <= 1
    """,
}


def expressions(topic):
    return [line.strip() for line in EXPRESSIONS[topic].strip().split("\n")]


def template_calls():
    """A call of each function that has a template, with as many arguments as that has holes."""
    holes = {name: sum(f"#{at}" in one.template for at in range(1, 10)) for name, one in sorted(BUILTINS.items())}
    return [f"{name}({', '.join(['x - y', 'p', 'q'][:count])})^2" for name, count in holes.items() if count]
