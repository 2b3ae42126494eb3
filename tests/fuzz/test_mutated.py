"""Sentences of the grammar, and good models with a few words changed: each compiles or gives a `CvxError`.

`--fuzz N` runs N times as many.
"""

import random
import re
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest
import scipy.sparse as sp
from support import assert_same_program

import cvxc
from cvxc.atoms import BUILTINS
from cvxc.syntax.parse import grammar

WORD = re.compile(r'"[^"\n]*"|\w+(?:\.\d+)?|[<>=!]=|<<|>>|\.[*/^]|\s+|.')
DATA = {
    "A": [[2, 1], [1, 3]],
    "B": sp.csr_array([[1, 0, 2], [0, 0, -1]]),
    "b": [1, -2],
    "c": 2,
    "F": [[[1, 2], [2, 1]], [[0, 0], [0, 2]]],
    "kind": ["a", "b"],
    "gaps": [1, float("nan")],
}
HEAD = "variable x(2), t, Z(2, 2, 2)\nvariable S(2, 2) psd\nvariable p(2) nonneg\n"
VALUES = [
    *DATA,
    "x",
    "x",
    "t",
    "t",
    "S",
    "p",
    "Z[1]",
    "F[2]",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e300",
    "inf",
    "true",
    '"a"',
]
VALUES += ["zeros(0)", "zeros(0, 0)", "(1:0)", "(1:2)", "x'", "B'", "(b > 0)", "x[1]", "abs(x)", "[t; 1]", "(x*x')"]
FUNCTIONS = sorted(set(BUILTINS) - {"load"})
OPERATORS = ["+", "-", "*", "/", ".*", "./", "^", ".^", "<=", ">=", "==", ">>", ":", ",", ";", "and", "="]
OTHERS = [*"()[]'\n#\"θ²", "for", "in", "if", "end", "not", "variable", "parameter", "output", "function", "minimize"]
SPELLINGS = {
    "NAME": [*DATA, "x", "t", "S", "i", "sum", "max", "abs", "soc", "nonneg", "dim"],
    "NUMBER": ["0", "1", "2", "0.5"],
    "TEXT": ['"a"'],
    "COMPARE": ["<=", ">=", "==", ">>", "<"],
    "POWER": ["^", ".^"],
    "TIMES": ["*", "/", ".*"],
    "SIGN": ["+", "-"],
    "TRANSPOSE": ["'"],
    "SUBJECT_TO": ["subject to"],
    "_STOP": ["\n"],
    "LABEL": ["label:"],
    "CLOSE": ["end"],
}


@cache
def productions():
    lark, rules = grammar(), defaultdict(list)
    for rule in lark.rules:
        rules[rule.origin.name].append([symbol.name for symbol in rule.expansion])
    return rules, {terminal.name: [terminal.pattern.value] for terminal in lark.terminals} | SPELLINGS


def derived(rng, symbol, budget):
    rules, words = productions()
    if symbol in words:
        return rng.choice(words[symbol])
    options = rules[symbol]
    if budget <= 0 or (symbol != "statement" and rng.random() < 0.8):
        options = [one for one in options if len(one) == min(map(len, options))]
        options = options if budget > 0 or ["name"] not in options else [["name"]]
    chosen = rng.choice(options)
    return " ".join(derived(rng, one, budget - (len(chosen) > 1)) for one in chosen)


def from_grammar(rng):
    return HEAD + derived(rng, "statement", 5), DATA


def wild(rng, depth, indices=()):
    """An expression that parses, with no regard for shapes or kinds."""

    def inner(*more):
        return wild(rng, depth - rng.choice([1, 1, 2]), (*indices, *more))

    match rng.randrange(12) if depth > 0 else None:
        case 0 | 1 | 2 | 3:
            function = BUILTINS[rng.choice(FUNCTIONS)]
            words = [inner() for _ in function.operands]
            for name in (name for name in function.settings if rng.random() < 0.7):
                words.append(f"{name}={rng.choice(['1', '2', '2', '0.5', '0', *indices, inner()])}")
            return f"{function.name}({', '.join(words)})"
        case 4 | 5 | 6:
            return f"({inner()} {rng.choice(OPERATORS[:11])} {inner()})"
        case 7:
            keys = [rng.choice([":", "1", "end", "1:end", *indices, inner()]) for _ in range(rng.choice([1, 2]))]
            return f"{inner()}[{', '.join(keys)}]"
        case 8:
            return f"[{inner()}{rng.choice(',;')} {inner()}]"
        case 9 | 10:
            i = f"i{len(indices)}"
            span = rng.choice(["1:2", "1:2", "1:0", "kind", inner(), *(f"1:{outer}" for outer in indices)])
            items = f"{inner(i, i)} for {i} in {span}"
            items += rng.choice(["", "", f" if {i} > 1", f", j in 1:{i}", ", j in 1:2"])
            return rng.choice(["sum({})", "max({})", "mean({})", "[{}]"]).format(items)
    return rng.choice([*VALUES, *indices * 4, *(f"{name}[{i}]" for name in "xbpFZ" for i in indices)])


def from_wild_expressions(rng):
    a, b, c = wild(rng, rng.choice([1, 2, 3])), wild(rng, 1), wild(rng, 2, ("k",))
    forms = [f"minimize sum(vec({a}))", f"maximize sum(vec({a}))", f"{a} <= {b}", f"{a} >> {b}", f"output o = {a}"]
    forms += [f"l: {c} <= t for k in 1:2", f"({a}, {b}) in soc", f"({b}, t, {c}) in rotated_soc for k in 1:2"]
    forms += [f"({a}, {b}, t) in exp_cone", f"parameter q({b}) {rng.choice(['', 'psd', 'nonneg'])} = {a}; t >= q"]
    forms += [f"function f(k)\nvariable u\nminimize u\n{c} <= u\nend\nminimize f({b}) + sum(f(i) for i in 1:2)"]
    return HEAD + rng.choice(forms), DATA


@cache
def corpus():
    paths = sorted(Path(__file__).parents[1].glob("cases/**/*.toml"))
    cases = [case for path in paths for case in tomllib.loads(path.read_text("utf-8"))["case"]]
    return [
        (case["source"], case.get("data", {})) for case in cases if "files" not in case and len(case["source"]) < 400
    ]


def from_mutation(rng):
    source, data = rng.choice(corpus())
    words = WORD.findall(source)
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.choice([at for at, word in enumerate(words) if word != " "])
        names = [word for word in words if word[0].isalnum() and word not in BUILTINS]
        alike = FUNCTIONS if words[at] in BUILTINS else names if words[at][0].isalnum() else OPERATORS
        new = rng.choice([alike, alike, alike, ["0", "-1", "inf", "[1; 2]", '"a"', "(1:0)"], OTHERS])
        words[at : at + 1] = rng.choice([[rng.choice(new)]] * 4 + [[], [words[at], " ", rng.choice(new), " "]])
    return "".join(words), data


def check_one(make, seed):
    """Whether it compiles."""
    source, data = make(random.Random(seed))
    print(source)
    try:
        problem = cvxc.compile(source, data)
    except cvxc.CvxError as error:
        message = re.sub(r"(?m)^\d+ \|.*", "", str(error))
        assert not re.search(r"\b(_STOP|[LR]PAR|[LR]SQB|NAME|None|np\.\w+)\b|``|error: *$", message), message
        assert error.line is not None or "too large" in message, message
        return False
    assert_same_program(source, data)
    if "output" in source:
        assert isinstance(problem.solve(time_limit=1).warnings, list)
    return True


@pytest.mark.parametrize("make", [from_grammar, from_wild_expressions, from_mutation])
def test_compiles_or_is_refused(make, request):
    assert any([check_one(make, seed) for seed in range(200 * request.config.getoption("--fuzz"))])  # noqa: C419
