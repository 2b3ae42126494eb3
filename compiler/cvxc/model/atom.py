"""Atoms derive from these base classes, enter this registry, and write their conic forms to a `Builder`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from operator import ge, gt, le, lt
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from cvxc.base.diagnostics import CvxError, listing
from cvxc.linalg.arrays import Cells, Floats, Numbers, Sparse
from cvxc.model import shapes
from cvxc.model.model import Statement, Step, constraint
from cvxc.model.nodes.expression import Expr, as_expr, densify, fold_constants
from cvxc.model.nodes.gather import transpose
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.text import Text, literal, scalar
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import SCALAR, Shape

REQUIRED: Any = inspect.Parameter.empty
F = TypeVar("F", bound=Callable[..., Any])
_NOUNS = {"whole": "a whole number", "text": "text", "cell": "one number or text", "labels": "a vector of labels"}


@dataclass(frozen=True)
class Setting:
    """An argument that is one fixed constant, such as a threshold or a power."""

    default: Any = REQUIRED
    kind: Literal["number", "whole", "text", "vector", "labels", "name or position", "cell", "list of cells"] = "number"
    above: float | None = None
    least: float | None = None
    below: float | None = None
    most: float | None = None
    choices: tuple[Any, ...] = ()
    infinite: bool = False
    by_name_only: bool = False

    def requirement(self) -> str:
        if self.choices:
            return listing(map(scalar, self.choices), "or")
        bounds = ("above", self.above), ("at least", self.least), ("below", self.below), ("at most", self.most)
        ranges = " and ".join(f"{word} {scalar(bound)}" for word, bound in bounds if bound is not None)
        noun = _NOUNS.get(self.kind, f"a {self.kind}")
        if not ranges:
            return noun
        return f"{noun} with entries {ranges}" if self.kind == "vector" else f"{noun} that is {ranges}"

    def accepts(self, value: Any) -> bool:
        if self.kind == "cell":
            return True
        if self.kind == "name or position":
            return isinstance(value, str) or (value >= 1 and value % 1 == 0)
        if isinstance(value, str) != (self.kind == "text"):
            return False
        if self.choices:
            return value in self.choices
        if self.kind == "text":
            return True
        fine = np.isfinite(value)
        if self.infinite:
            fine |= value == np.inf
        if self.kind == "whole":
            fine &= value == np.round(value)
        for bound, holds in ((self.above, gt), (self.least, ge), (self.below, lt), (self.most, le)):
            if bound is not None:
                fine &= holds(value, bound)
        return bool(np.all(fine))


def setting(**rules: Any) -> Any:
    return Setting(**rules)


def dim_setting(default: int | None = None) -> Any:
    return Setting(default, "whole", choices=(1, 2), by_name_only=True)


@dataclass(frozen=True)
class Builtin:
    """A function as semantic analysis, the manual and the generic tests see it."""

    name: str
    make: Callable[..., Any]  # The constructor takes expressions by position and settings by name.
    operands: list[inspect.Parameter]
    settings: dict[str, Setting]
    source: Any  # The module and docstring of this class or function describe it.
    samples: Sequence[str] = ()
    on_data: bool = False  # The function needs constants.
    selects: bool = False  # The function accepts text and missing numbers.
    takes_complex: bool = False
    latex: str = ""  # A decorator gives this template, in the form that report/latex/templates.py describes.
    learn: Callable[..., Any] | None = None  # This makes a digest of `train` from all arguments but the first.
    fixed: Sequence[int] = ()  # These operands must be one constant for all iterations of a loop.

    @property
    def template(self) -> str:
        """How it is typeset. An atom does not inherit this, since its base is another function."""
        return self.latex or vars(self.source).get("latex", "")

    @property
    def signature(self) -> str:
        words = [_operand_text(one) for one in self.operands]
        words += [_setting_text(name, one) for name, one in self.settings.items()]
        return f"{self.name}({', '.join(words)})"


def _operand_text(operand: inspect.Parameter) -> str:
    if operand.kind is operand.VAR_POSITIONAL:
        return f"{operand.name}, ..."
    if operand.kind is operand.VAR_KEYWORD:
        return "name=column, ..."
    if operand.kind is operand.KEYWORD_ONLY:
        return f"{operand.name}="
    return operand.name if operand.default is REQUIRED else f"[{operand.name}]"


def _setting_text(name: str, one: Setting) -> str:
    if one.default is REQUIRED:
        return name
    return f"{name}=" if one.default is None else f"{name}={scalar(one.default)}"


BUILTINS: dict[str, Builtin] = {}


def register(name: str, make: Callable[..., Any], source: Callable[..., Any], **details: Any) -> None:
    """Register a function whose parameters are its operands and, where the default is a `setting`, its settings."""
    parameters = inspect.signature(source).parameters.values()
    settings = {one.name: one.default for one in parameters if isinstance(one.default, Setting)}
    operands = [one for one in parameters if one.name not in settings]
    BUILTINS[name] = Builtin(name, make, operands, settings, source, **details)


def builtin(name: str, *samples: str, **traits: Any) -> Callable[[F], F]:
    """For a function that only chooses among atoms, or looks at a shape. The `traits` are fields of `Builtin`."""

    def decorate(function: F) -> F:
        register(name, function, function, samples=samples, **traits)
        return function

    return decorate


@dataclass
class Builder:
    """Collects what one rule adds. The rule never mentions the loop: that axis is added here."""

    step: Step
    loop: Loop | None
    fresh: Callable[[str], str]
    variables: list[Variable] = field(default_factory=list)

    def variable(self, hint: str, shape: Shape = SCALAR, *attributes: str) -> Variable:
        variable = Variable(self.fresh(hint), shape, attributes, self.loop)
        variable.span = self.step.span
        self.variables.append(variable)
        return variable

    def within(self, loop: Loop | None) -> Builder:
        """The same builder, for variables of another loop, or of none."""
        return replace(self, loop=loop)

    def cone(self, relation: str, *members: Expr | float, exponents: Sequence[float] = ()) -> None:
        parts = [as_expr(member) for member in members]
        loop = next((part.loop for part in parts if part.loop), None)
        self.step.constraints.append(constraint(relation, parts, Statement(self.step.span), loop, exponents))

    def equal(self, left: Expr, right: Expr | float) -> None:
        self.cone("==", left, right)

    def at_most(self, left: Expr | float, right: Expr | float) -> None:
        self.cone("<=", left, right)

    def semidefinite(self, matrix: Expr) -> None:
        self.cone(">>", matrix, 0)


class Reducible(Expr):
    """A node with a representability rule, whose docstring is the comment that a printed reduction shows."""

    @property
    def restricts(self) -> bool:
        """Whether the rule confines the arguments to a domain."""
        return False

    @property
    def fills_in(self) -> bool:
        """For a linear node: whether its rule is worth using, because its map would be far denser."""
        return False

    @property
    def is_worth_keeping(self) -> bool:
        """For a kind that may stay whole in the objective: whether this one should."""
        return True

    def rule(self, build: Builder, *args: Any, **unused: Any) -> Expr:
        """From affine arguments: an expression that bounds this one, and equals it at the best new variables."""
        raise NotImplementedError

    def as_terms(self, *args: Any, **unused: Any) -> Expr | None:
        """The same value as a sum of scalar penalties, which the optimiser prefers in an objective."""
        return None


POSITIVE, NOT_NEGATIVE = "positive", "nonnegative"


class Atom(Reducible):
    """A built-in function. Its class attributes made by `setting` are its settings."""

    called: str
    typed_as = ""  # If it comes from a call, the user wrote this one of its names.
    settings: ClassVar[dict[str, Setting]] = {}
    latex: ClassVar[str] = ""  # Without this template, a call is typeset as its name and its arguments.
    samples: ClassVar[Sequence[str]] = ()
    fixed: ClassVar[Sequence[int]] = ()  # These arguments must be one constant for all iterations of a loop.
    takes_complex = False  # A linear atom does so too.
    of_moduli = False  # It is the same function of the moduli of a complex first argument, as a norm is.
    is_batched = True  # Otherwise a loop around it is unrolled.
    by_rows_or_columns = False  # On a matrix, a forgotten `dim=` would silently give another answer.

    def __init_subclass__(cls, name: str = "", aliases: Sequence[str] = (), listed: bool = True) -> None:
        found = {key: one for base in cls.__mro__[::-1] for key, one in vars(base).items() if isinstance(one, Setting)}
        cls.settings = dict(sorted(found.items(), key=lambda item: item[1].by_name_only))
        cls.takes_complex |= cls.of_moduli or isinstance(cls.is_linear, bool)
        cls.keeps_complex &= not cls.of_moduli
        if not name:
            return
        cls.called = name
        if listed:
            _, *operands = inspect.signature(cls.value).parameters.values()
            for known_as in (name, *aliases):
                BUILTINS[known_as] = Builtin(
                    known_as,
                    cls,
                    operands,
                    cls.settings,
                    cls,
                    cls.samples,
                    selects=cls.selects,
                    takes_complex=cls.takes_complex,
                    fixed=cls.fixed,
                )

    def __init__(self, *args: Expr, **settings: Any) -> None:
        for name, one in self.settings.items():
            setattr(self, name, settings.get(name, one.default))
        self.args = args
        super().__init__(args, self.result_shape(*(arg.shape for arg in args)))

    @classmethod
    def of(cls, *args: Expr | float, **settings: Any) -> Expr:
        return fold_constants(cls(*map(as_expr, args), **settings))

    def key(self) -> tuple[object, ...]:
        return self.called, *(getattr(self, name) for name in self.settings)

    def result_shape(self, *args: Any, **unused: Any) -> Shape:
        return SCALAR

    @property
    def domain(self) -> Sequence[str | None]:
        """For the first arguments, whether their entries must be POSITIVE or NOT_NEGATIVE."""
        return ()

    @property
    def restricts(self) -> bool:
        return any(self.domain)

    def evaluate(self, values: Sequence[Cells | Sparse]) -> Cells | Sparse:
        if self.of_moduli and self.args[0].is_complex:
            values = [abs(values[0]), *values[1:]]
        for arg, value, needed in zip(self.args, values, self.domain, strict=False):
            if not needed or arg.is_complex:
                continue
            entries = densify(value)
            outside = entries <= 0 if needed == POSITIVE else entries < 0
            if outside.any():
                at = np.unravel_index(outside.argmax(), outside.shape)
                entry = f"entry {arg.shape.entry(int(at[1]), int(at[2]))}" if arg.shape.size > 1 else "it"
                raise CvxError(f"`{self.called}` needs a {needed} argument, but {entry} is {entries[at]:g}")
        return super().evaluate(values)

    def show(self, *parts: Any, **unused: Any) -> Text:
        words, by_name = list(map(str, parts)), False
        for name, one in self.settings.items():
            value = getattr(self, name)
            if value is None or (not isinstance(value, np.ndarray) and value == one.default):
                by_name = True
            else:
                text = literal(value[:, None]) if isinstance(value, np.ndarray) else scalar(value)
                words.append(f"{name}={text}" if by_name or one.by_name_only else str(text))
        return Text(f"{self.called}({', '.join(words)})")


class Entrywise(Atom):
    def result_shape(self, *args: Shape) -> Shape:
        return shapes.broadcast(*args)


class Aggregate(Atom):
    """One number from all entries, or from each column (dim=1) or each row (dim=2)."""

    dim: int | None = dim_setting()
    allows_empty = True

    def result_shape(self, x: Shape) -> Shape:
        if not self.allows_empty and not self.count:
            raise CvxError(f"`{self.called}` needs at least one entry")
        return x.aggregate(self.dim)

    @property
    def count(self) -> int:
        """How many entries go into each result."""
        shape = self.args[0].shape
        return shape.size if self.dim is None else shape.dims[self.dim - 1]

    def value(self, x: Floats) -> Floats:
        return self.combine(self.groups(x)).reshape(len(x), *self.shape.dims)

    def groups(self, x: Numbers) -> Numbers:
        if self.dim is None:
            return x.reshape(len(x), 1, self.count)
        return x.swapaxes(1, 2) if self.dim == 1 else x

    def combine(self, groups: Floats) -> Floats:
        """The result for each group, which lies along the last axis."""
        raise NotImplementedError

    def in_rows(self, x: Expr) -> Expr:
        """The argument with each group in one row, as cones take it."""
        return transpose(x) if self.dim == 1 else x
