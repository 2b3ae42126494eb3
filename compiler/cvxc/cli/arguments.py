"""This module reads the words of a command line as a model and its data."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import click

from cvxc.base.diagnostics import CvxError, Source, did_you_mean
from cvxc.data import files
from cvxc.data.streams import suffix_of
from cvxc.data.table import Table
from cvxc.linalg.arrays import as_dense
from cvxc.pipeline.compile import Compiled, guarded
from cvxc.pipeline.inputs import CONE_PROGRAMS, Inputs, read_model, text_source
from cvxc.results.evaluate import evaluate_constant
from cvxc.semantics.scope.names import resolve_names
from cvxc.syntax.parse import parse
from cvxc.syntax.tree import Node

_ASSIGNMENT = re.compile(r"([^\W\d][\w\u0300-\u036f]*)\s*=(.*)", re.DOTALL)
_WORDS = re.compile(r"[^\W\d][\w -]*")
_FILE_NAME = re.compile(r"[^()\[\]\"*^]*\.[A-Za-z]\w{1,7}")


def assignment(word: str) -> tuple[str, str] | None:
    match = _ASSIGNMENT.fullmatch(word)
    return (unicodedata.normalize("NFC", match[1]), match[2].strip()) if match else None


def read_value(name: str, text: str) -> Table:
    """Read a data file, or a constant expression."""
    path = files.locate("", text)
    if path.suffix.lower() in files.SUFFIXES or _FILE_NAME.fullmatch(text):
        return files.read_one(path, name)
    if not text:
        raise click.UsageError(f"{name}= needs a value: a data file or a constant expression")
    try:
        return evaluate_constant(Source(text, f"{name}=", os.getcwd()))
    except CvxError:
        if not os.path.exists(path):  # A file called 1 or pi must not take the place of the number.
            if _WORDS.fullmatch(text):
                hint = f"""text needs double quotes, which the shell must pass on: '{name}="{text}"'"""
                raise CvxError(f"`{text}` is neither a data file nor a constant expression", help=hint) from None
            raise
    return files.read_one(path, name)


def read_swept_values(words: Sequence[str]) -> dict[str, list[Table]]:
    """Read each NAME=VALUES as the entries of a vector."""
    values: dict[str, list[Table]] = {}
    for word in words:
        if not (pair := assignment(word)):
            raise click.UsageError(f'--over takes NAME=VALUES, such as "lambda=logspace(-2, 2, 20)", not {word!r}')
        if pair[0] in values:
            raise click.UsageError(f"{pair[0]} is swept twice")
        entries = as_dense(read_value(*pair).values)
        if sum(size > 1 for size in entries.shape) > 1:
            shape = "×".join(map(str, entries.shape))
            raise CvxError(f"the values to sweep `{pair[0]}` over must be a vector, but they are {shape}")
        values[pair[0]] = [Table(entry.reshape(())) for entry in entries.reshape(-1, 1)]
    return values


def _take_model(words: list[str]) -> Path:
    bare = [word for word in words if not assignment(word) and suffix_of(Path(word)) not in files.MANY_NAMES]
    if not bare:
        raise click.UsageError("give a .cvx file, or the model's text after -e")
    words.remove(word := max(bare, key=lambda word: suffix_of(Path(word)) in (".cvx", *CONE_PROGRAMS)))
    return Path(word)


def _read_many(word: str) -> dict[str, Table]:
    path = files.locate("", word)
    content = files.read(path) if suffix_of(path) in files.MANY_NAMES or os.path.isfile(path) else None
    if isinstance(content, dict):
        return content
    if content and suffix_of(path) in files.MANY_NAMES:
        raise CvxError(f"{path} holds one value, which has no name", help=f"give it one: NAME={path}")
    raise click.UsageError(f"{word!r} is neither NAME=VALUE nor a file of many names (.npz, .mat, .json, LIBSVM)")


def read_inputs(
    words: Sequence[str], text: str | None, *, plain: bool = False, relax: bool = False
) -> tuple[Inputs, list[str]]:
    """Read the model and its data, and list the names that were given one by one."""
    words = list(words)
    model = _take_model(words) if text is None else text_source(text)
    data, named = read_data_words(words)
    if isinstance(model, Path):
        return read_model(model, data, plain=plain, relax=relax), named
    return Inputs(model, data, plain, relax=relax), named


def read_data_words(words: Sequence[str]) -> tuple[dict[str, Table], list[str]]:
    named, bulk = dict[str, Table](), dict[str, Table]()
    for word in words:
        if pair := assignment(word):
            if pair[0] in named:
                raise click.UsageError(f"{pair[0]} is given twice")
            named[pair[0]] = read_value(*pair)
        else:
            tables = _read_many(word)
            if twice := sorted(tables.keys() & bulk.keys()):
                raise CvxError(
                    f"both {bulk[twice[0]].file} and {word} supply `{twice[0]}`", help=f"choose with `{twice[0]}=FILE`"
                )
            bulk |= tables
    return bulk | named, list(named)


def parse_words(words: Sequence[str], text: str | None, *, relax: bool = False) -> tuple[list[Node], Inputs]:
    """Read a model whose data may be missing, so that only its syntax is checked."""
    inputs, named = read_inputs(words, text, relax=relax)
    with guarded():
        statements = parse(inputs.source)
    parameters = resolve_names(statements, inputs.data, lambda error: None).parameters
    for name in named:
        if name not in parameters:
            raise CvxError(f"the model never uses the data `{name}`", help=did_you_mean(name, parameters))
    return statements, inputs


def compile_words(words: Sequence[str], text: str | None, *, plain: bool = False, relax: bool = False) -> Compiled:
    inputs, named = read_inputs(words, text, plain=plain, relax=relax)
    compiled = Compiled(inputs)
    compiled.require_used(named)
    return compiled
