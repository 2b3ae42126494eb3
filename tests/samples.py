"""The registry's samples as calls whose operands can be replaced, by other numbers or by variables."""

from dataclasses import dataclass, replace

import numpy as np
from support import value

from cvxc.atoms import BUILTINS
from cvxc.pipeline.inputs import text_source
from cvxc.syntax.parse import parse_expression

SIZES = {"rows", "cols", "length"}
FOR_DATA = {name for name, one in BUILTINS.items() if one.source.__module__.startswith("cvxc.atoms.data.")}
OF_COMPLEX = {"real", "imag", "conj", "angle"}  # These have their tests in test_complex_arguments.py.
ATOMS = [name for name in BUILTINS if name not in FOR_DATA | SIZES | OF_COMPLEX | {"nnz"}]  # A count is not convex.
CONSTANT_OPERANDS = {"dot": (1,), "kron": (1,), "conv": (1,), "quad_form": (1,), "cox_loss": (1, 2)}
WITHOUT_CONE_FORM = {"log_normcdf"}
OF_SYMMETRIC = {"lambda_max", "lambda_min", "lambda_sum_largest", "lambda_sum_smallest", "matrix_frac"}
OF_SYMMETRIC |= {"tr_inv", "log_det", "det_rootn", "trace_sqrtm"}


@dataclass(frozen=True)
class Sample:
    name: str
    operands: tuple  # matrices
    settings: tuple  # pairs of a keyword or None, and a text
    constant: tuple  # the operands that cannot be variables

    @staticmethod
    def of(text):
        call = parse_expression(text_source(text))
        formals = BUILTINS[call.name].operands
        count = call.keywords.count(None) if formals[0].kind is formals[0].VAR_POSITIONAL else len(formals)
        texts = [child.span.text for child in call.children]
        settings = tuple(zip(call.keywords, texts, strict=True))[count:]
        return Sample(call.name, tuple(map(value, texts[:count])), settings, CONSTANT_OPERANDS.get(call.name, ()))

    def at(self, operands):
        return replace(self, operands=tuple(operands))

    @property
    def free(self):
        return [at for at in range(len(self.operands)) if at not in self.constant]

    @property
    def data(self):
        return {f"a{at}": operand for at, operand in enumerate(self.operands)}

    def is_symmetric(self, at):
        return self.name in OF_SYMMETRIC and at == len(self.operands) - 1

    def call(self, form="a{}"):
        """With `form` for each operand that may be a variable."""
        words = [(form if at in self.free else "a{}").format(at) for at in range(len(self.operands))]
        words += [f"{keyword}={text}" if keyword else text for keyword, text in self.settings]
        return f"{self.name}({', '.join(words)})"

    def declarations(self, attribute="", turns=None):
        lines = []
        for at in self.free:
            sizes = ", ".join(map(str, (turns, *self.operands[at].shape) if turns else self.operands[at].shape))
            lines.append(f"variable x{at}({sizes}) {'symmetric' * self.is_symmetric(at)} {attribute}".rstrip())
        return "\n".join(lines) + "\n"

    def random(self, rng, sign=0):
        """Other operands of the same shapes. With sign=1 they are in every function's domain."""
        operands = list(self.operands)
        for at in self.free:
            x = rng.uniform(0.3, 2, operands[at].shape) * (sign or rng.choice([-1, 1], operands[at].shape))
            operands[at] = (x + x.T) / 2 + sign * 2 * len(x) * np.eye(len(x)) if self.is_symmetric(at) else x
        return self.at(operands)
