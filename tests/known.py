"""A model whose verdict is known, and the judgement of what cvxc says of it."""

import re
import warnings
from dataclasses import dataclass, field

import numpy as np
from restated import VERDICTS

import cvxc


@dataclass
class Known:
    lines: list  # These declare and define.
    objective: str
    constraints: list
    optimum: float = 0.0
    verdict: str = "optimal"
    data: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    also: tuple = ()  # These other optima or statuses are true too.
    tolerance: float = 2e-6
    scale: float = 0.0  # The tolerance is relative to this, if the optimum is smaller.
    unit: float = 1.0  # This does the same for the sides of a constraint.

    @property
    def source(self):
        return "\n".join([*self.lines, self.objective, *self.constraints])

    @property
    def truth(self):
        return self.verdict + f" {self.optimum:.9g}" * (self.verdict in ("optimal", "unattained"))

    def __str__(self):
        """A whole model file, with the data written out."""
        rows = {name: np.reshape(x, (len(np.atleast_1d(x)), -1)).tolist() for name, x in self.data.items()}
        data = [f"{name} = [{'; '.join(', '.join(map(str, row)) for row in x)}]" for name, x in rows.items()]
        return "\n".join([f"# {self.truth}; also {self.also}; options {self.options}", *data, self.source])

    def judge(self):
        """Whether cvxc's verdict is "right" or "false", or it has "given up", and what it said."""
        with warnings.catch_warnings(action="ignore"):
            try:
                solution = cvxc.solve(self.source, self.data, time_limit=20, **self.options)
                broken = solution.status == "optimal" and [x for x in self.constraints if not self._meets(solution, x)]
            except Exception as error:
                return "false", f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        status = "unattained" if "is not attained" in solution.explanation else str(solution.status)
        said = f"{status} {solution.objective:.9g}, for {self.truth}"
        if status != self.verdict and status not in self.also:
            return "false" if status in VERDICTS else "given up", said
        if broken:
            return "false", f"{said}, and breaks {broken[0]}"
        optima = [x for x in (self.optimum, *self.also) if not isinstance(x, str)]
        near = any(abs(solution.objective - x) <= self.tolerance * max(abs(x), self.scale) for x in optima)
        return "right" if near or status != "optimal" else "false", said

    def _meets(self, solution, constraint):
        """A cone is followed by a comment that says the same as a comparison."""
        parts = re.split(" (<=|>=|==|>>) ", constraint.rpartition("# ")[2])
        sides = [np.asarray(solution.evaluate(text)) for text in parts[::2]]
        for left, relation, right in zip(sides, parts[1::2], sides[1:], strict=False):
            excess, size = left - right, np.maximum(np.maximum(abs(left), abs(right)), self.unit)
            if relation == ">>":
                excess, size = np.linalg.eigvalsh(excess), size.max()
            if not np.all({"<=": excess, "==": abs(excess)}.get(relation, -excess) <= 1e-5 * size):
                return False
        return True


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]
