"""From the words of a command line to a problem."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import click

from cvxc.compiled import Compiled
from cvxc.data import files
from cvxc.data.tables import Table
from cvxc.errors import CvxError, Source
from cvxc.inputs import Inputs, read_source, text_source
from cvxc.model.expression import Constant
from cvxc.problem import Problem
from cvxc.syntax import tree
from cvxc.syntax.parse import parse_expression

_ASSIGNMENT = re.compile(r"([^\W\d][\w\u0300-\u036f]*)\s*=(.*)", re.DOTALL)
_FILE_NAME = re.compile(r"[^()\[\]\"*^]*\.[A-Za-z]\w{1,7}")


def assignment(word: str) -> tuple[str, str] | None:
    match = _ASSIGNMENT.fullmatch(word)
    return (unicodedata.normalize("NFC", match[1]), match[2].strip()) if match else None


def value_of(name: str, text: str) -> Table:
    """A data file, or a constant expression."""
    if Path(text).suffix.lower() in files.SUFFIXES or _FILE_NAME.fullmatch(text):
        return files.read_one(Path(text).expanduser(), name)
    if not text:
        raise click.UsageError(f"{name}= needs a value: a data file or a constant expression")
    source = Source(text, f"{name}=", Path.cwd())
    written = parse_expression(source)
    compiled = Compiled(Inputs(source, {}), [tree.Output(written.span, (written,), " ")])
    value = compiled.checked.statements.outputs[" "]
    assert isinstance(value, Constant)
    return Table(value.matrix, value.shape.rows.labels(), value.shape.cols.labels())


def inputs_from(words: Sequence[str], text: str | None, *, plain: bool = False) -> tuple[Inputs, list[str]]:
    """The model and its data, and the names that were given one by one."""
    words, named, bulk = list(words), dict[str, Table](), dict[str, Table]()
    if text is None and (model := next((word for word in words if not assignment(word)), None)) is None:
        raise click.UsageError("give a .cvx file, or the model's text after -e")
    if text is None:
        words.remove(model)  # type: ignore[arg-type]
    for word in words:
        if pair := assignment(word):
            if pair[0] in named:
                raise click.UsageError(f"{pair[0]} is given twice")
            named[pair[0]] = value_of(*pair)
        elif Path(word).suffix.lower() in files.MANY_NAMES:
            tables = files.read_many(Path(word))
            if twice := sorted(tables.keys() & bulk.keys()):
                raise CvxError(
                    f"both {bulk[twice[0]].file} and {word} supply `{twice[0]}`", help=f"choose with `{twice[0]}=FILE`"
                )
            bulk |= tables
        else:
            raise click.UsageError(
                f"{word!r} is neither NAME=VALUE nor a file of many names ({', '.join(files.MANY_NAMES)})"
            )
    source = read_source(Path(model)) if text is None else text_source(text)  # type: ignore[arg-type]
    return Inputs(source, bulk | named, plain), list(named)


def problem_from(words: Sequence[str], text: str | None, *, plain: bool = False) -> Problem:
    inputs, named = inputs_from(words, text, plain=plain)
    compiled = Compiled(inputs)
    for complaint in compiled.unused(named):
        raise complaint
    return Problem(compiled)
