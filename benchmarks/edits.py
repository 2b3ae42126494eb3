"""Models in a variable `w`, and edits that change their text but not their answers."""

from collections.abc import Callable
from typing import NamedTuple

from families import correlations, distances, documents, labelled, perturbed, single
from repeats import market

# Each edit has its statements. `far` is beyond any size that the answer has, and `reached` is its loss.
EDITS = {
    "Slack bounds": "minimize {loss} + {penalty}; -{far} <= w <= {far}",
    "A slack total": "minimize {loss} + {penalty}; sum(w) <= {far}",
    "A slack norm": "minimize {loss} + {penalty}; norm_fro(w) <= {far}",
    "An epigraph": "variable t; minimize t; {loss} + {penalty} <= t",
    "The loss as a constraint": "minimize {penalty}; {loss} <= {reached!r}",
    "Another variable": "variable s; minimize {loss} + {penalty} + (s - 1)^2",
}


class Model(NamedTuple):
    declaration: str
    loss: str
    penalty: str
    data: Callable

    def source(self, edit=None, solution=None):
        facts = {"far": 3 * abs(solution["w"]).sum() + 1, "reached": solution["loss"]} if edit else {}
        statements = EDITS.get(edit, "minimize {loss} + {penalty}").format(**self._asdict(), **facts)
        outputs = f"output loss = {self.loss}; output total = loss + {self.penalty}"
        return f"variable w{self.declaration}; {statements}; {outputs}"


MODELS = {
    "Tall Huber": Model("(cols(X))", "sum(huber(X*w - Y))", "50*norm1(w)", lambda: single(10_000, 50, 15)),
    "Wide lasso": Model("(cols(X))", "sum_squares(X*w - Y)", "200*norm1(w)", lambda: single(200, 3000, 20)),
    "Tall hinge": Model("(cols(X))", "sum(hinge(sign(Y).*(X*w)))", "3*w'*w", lambda: single(10_000, 40, 20)),
    "Sparse logistic": Model("(cols(X))", "sum(logistic(-y.*(X*w)))", "norm1(w)/2", lambda: documents(5000, 10_000)),
    "Multinomial": Model(
        "(cols(X), cols(Y))", "sum(log_sum_exp(X*w, dim=2)) - dot(Y, X*w)", "sum_squares(w)", lambda: labelled(3000)
    ),
    "Portfolio": Model(
        "(rows(F)) nonneg; sum(w) == 1", "5*sum_squares(F'*w) - mu'*w", "5*sum_squares(d.*w)", lambda: market(5000, 50)
    ),
    "Entropic transport": Model(
        "(150, 150); sum(w, dim=1) == 1; sum(w, dim=2) == 1", "dot(C, w)", "sum(-entr(w))/50", lambda: distances(150)
    ),
    "Graphical lasso": Model(
        "(80, 80) psd", "dot(C, w) - log_det(w)", "norm1((1 - eye(80)).*w)/10", lambda: {"C": correlations(80, 240)}
    ),
    "Nearest correlation": Model(
        "(100, 100) psd; diag(w) == 1", "sum_squares(w - C)", "norm1(w)/20", lambda: perturbed(100)
    ),
}
