"""The names of R, MATLAB, NumPy, CVX and CVXPY for what this language writes differently."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cvxc.atoms import BUILTINS
from cvxc.base.diagnostics import CvxError, Edit, formulas
from cvxc.syntax import tree

# Each row has some names, and a spelling for each number of arguments. The letters a to d stand for those arguments.
_SPELLINGS = {
    "multiply times": ["a.*b"], "divide rdivide": ["a./b"], "matmul mtimes": ["a*b"], "transpose t": ["a.'"],
    "outer tcrossprod": ["a*a'", "a*b'"], "crossprod": ["a'*a", "a'*b"], "inner vdot": ["dot(a, b)"],
    "tr": ["trace(a)"], "identity speye": ["eye(a)"], "kronecker": ["kron(a, b)"], "flatten ravel": ["vec(a')"],
    "hstack cbind horzcat": ["[a, b]"], "vstack rbind vertcat c": ["[a; b]", "[a; b; c]"],
    "bmat block": ["[a, b; c, d]"],
    "range arange": ["0:a - 1", "a:b - 1"], "seq": ["1:a", "a:b", "a:c:b"], "block_diag": ["blkdiag(a, b)"],
    "size shape dim": ["[rows(a); cols(a)]"], "len numel": ["length(a)"], "nrow": ["rows(a)"], "ncol": ["cols(a)"],
    "rowSums": ["sum(a, dim=2)"], "colSums": ["sum(a, dim=1)"],
    "rowMeans": ["mean(a, dim=2)"], "colMeans": ["mean(a, dim=1)"],
    "maximum pmax": ["max(a, b)"], "minimum pmin": ["min(a, b)"], "amax": ["max(a)"], "amin": ["min(a)"],
    "card norm0 count_nonzero": ["nnz(a)"],
    "Re": ["real(a)"], "Im": ["imag(a)"], "Conj conjugate": ["conj(a)"], "Arg arg phase": ["angle(a)"],
    "Mod": ["abs(a)"], "complex": ["a + 1i*b"], "ctranspose adjoint hermitian": ["a'"], "cis": ["exp(1i*a)"],
    "abs2": ["abs(a).^2"],
    "relu": ["pos(a)"], "fabs absolute": ["abs(a)"], "clip clamp": ["min(max(a, b), c)"], "ifelse": ["where(a, b, c)"],
    "pow pow_p": ["a.^b"], "sqr": ["square(a)"], "cbrt": ["a.^(1/3)"], "reciprocal": ["1./a"],
    "square_pos": ["pow_pos(a, 2)"], "sum_square_pos": ["sum(pow_pos(a, 2))"], "square_abs": ["abs(a).^2"],
    "sum_square": ["sum_squares(a, dim=1)"], "sumsqr": ["sum_squares(a)"], "hypot": ["sqrt(a.^2 + b.^2)"],
    "norms": ["norm2(a, dim=1)", "norm(a, b, dim=1)", "norm(a, b, dim=c)"], "pnorm": ["normcdf(a)", "norm(a, b)"],
    "normNuc": ["norm_nuc(a)"], "trace_inv": ["tr_inv(a)"], "logdet slogdet": ["log_det(a)"],
    "ln": ["log(a)"], "expm1": ["exp(a) - 1"], "exp2": ["2.^a"], "logsumexp": ["log_sum_exp(a)"],
    "logaddexp": ["log(exp(a) + exp(b))"], "xlogy": ["a.*log(b)"], "log_prod sum_log": ["sum(log(a))"],
    "expit plogis invlogit": ["sigmoid(a)"], "logit qlogis": ["log(a./(1 - a))"],
    "qnorm ndtri probit": ["norminv(a)"], "ndtr": ["normcdf(a)"], "erf": ["2*normcdf(sqrt(2)*a) - 1"],
    "dnorm normpdf": ["exp(-a.^2/2)/sqrt(2*pi)"], "pchisq": ["chi2cdf(a, b)"], "pt": ["tcdf(a, b)"],
    "gammaln": ["lgamma(a)"], "gamma": ["exp(lgamma(a))"], "factorial": ["exp(lgamma(a + 1))"],
    "sinh": ["(exp(a) - exp(-a))/2"], "cosh": ["(exp(a) + exp(-a))/2"], "atan arctan": ["atan2(a, 1)"],
    "asin arcsin": ["atan2(a, sqrt(1 - a.^2))"], "acos arccos": ["atan2(sqrt(1 - a.^2), a)"], "ceiling": ["ceil(a)"],
    "sd": ["std(a, ddof=1)"], "cor": ["corr(a)"], "scale zscore": ["standardize(a)"], "average": ["mean(a)"],
    "cumprod": ["exp(cumsum(log(a)))"], "order": ["argsort(a)"], "rev flip flipud": ["a[end:-1:1, :]"],
    "rnorm": ["randn(a, seed=0)"], "runif": ["rand(a, seed=0)"], "rep": ["kron(ones(b), a)"],
    "repmat": ["kron(ones(b, c), a)"], "cholesky": ["chol(a)"], "eigvalsh eigen eigh eigs eigvals": ["eig(a)"],
    "svdvals svds": ["svd(a)"], "ginv": ["pinv(a)"], "lstsq": ["pinv(a)*b"], "null_space": ["null(a)"],
    "mpower": ["matrix_power(a, b)"], "matrix_rank": ["rank(a)"], "convolve": ["conv(a, b)"],
    "perspective": ["b*f(a/b)"], "geomean": ["geo_mean(a)"], "bs": ["bspline(a, b)"], "ns": ["natural_spline(a, b)"],
}  # fmt: skip
_BY_NAME = {name: spellings for names, spellings in _SPELLINGS.items() for name in names.split()}
_LETTER = re.compile(r"\b[a-d]\b")
_SHORTEST_SLIP = 5  # One letter turns a shorter name into another function, as sin into sign, more often than not.


def unknown_function(
    name: str, call: tree.Call | None = None, users: Sequence[str] = (), *, is_value: bool = False
) -> CvxError:
    if is_value:
        return CvxError(
            f"`{name}` is a value, not a function", help=f"write `{name}[i]` to index it, or `{name}*(...)` to multiply"
        )
    fixes = []
    if name in _BY_NAME:
        arguments = call.children if call and not any(call.keywords) else ()
        if spelling := next((one for one in _BY_NAME[name] if len(set(_LETTER.findall(one))) == len(arguments)), None):
            hint = f"write `{_with_arguments(spelling, arguments)}`"
            fixes = formulas(_relettered(spelling, ("{0}", "{1}", "{2}", "{3}")))
        else:
            hint = f"write `{_relettered(_BY_NAME[name][-1], 'xyzt')}`"
    else:
        meant = next((known for known in (*users, *BUILTINS) if is_slip(name, known)), None)
        hint = f"did you mean `{meant}`?" if meant else "`cvxc functions` lists the built-in ones"
        fixes = [Edit(meant, call.span.find(name))] if meant and call else []
    return CvxError(f"there is no function `{name}`", help=hint, fixes=fixes)


def _relettered(spelling: str, letters: Sequence[str]) -> str:
    return _LETTER.sub(lambda match: letters["abcd".index(match[0])], spelling)


def _with_arguments(spelling: str, arguments: Sequence[tree.Node]) -> str:
    def argument(match: re.Match[str]) -> str:
        node, before, after = arguments["abcd".index(match[0])], spelling[: match.start()], spelling[match.end() :]
        stands_alone = before.rstrip()[-1:] in tuple("([,;=") and after[:1] in tuple(")],;")
        is_whole = isinstance(node, tree.Name | tree.Literal | tree.Call | tree.Index | tree.Matrix)
        return node.span.brief if stands_alone or is_whole else f"({node.span.brief})"

    return _LETTER.sub(argument, spelling)


def is_slip(typed: str, known: str) -> bool:
    """Whether they differ only in case and underscores, by two swapped letters, or in a long name by one letter."""
    a, b = sorted((one.casefold().replace("_", "") for one in (typed, known)), key=len)
    at = next((at for at, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), len(a))
    if a == b or (len(a) == len(b) and a[at : at + 2] == b[at : at + 2][::-1] and a[at + 2 :] == b[at + 2 :]):
        return True
    return len(b) >= _SHORTEST_SLIP and len(b) - len(a) < 2 and a[at + (len(a) == len(b)) :] == b[at + 1 :]
