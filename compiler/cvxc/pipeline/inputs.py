"""A model's text and data are read once, and kept as the inputs of every compile."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Source, diagnostic_of, error_from, listing
from cvxc.data import files
from cvxc.data.options import LoadOptions
from cvxc.data.streams import suffix_of
from cvxc.data.table import Table, from_python
from cvxc.syntax import tree
from cvxc.syntax.parse import parse

Data: TypeAlias = Mapping[str, Any]
SourceLike: TypeAlias = str | os.PathLike[str]
CONE_PROGRAMS = (".cbf", ".dat-s", ".mps", ".lp")


def read_model(model: SourceLike, data: Mapping[str, Table], *, plain: bool = False, relax: bool = False) -> Inputs:
    """The model is text, a .cvx file, or a cone program in a file that holds its data too."""
    # Text may end in a comment that names such a file.
    could_be_path = isinstance(model, os.PathLike) or (isinstance(model, str) and not {"\n", "#"} & set(model))
    if not (could_be_path and suffix_of(Path(model)) in CONE_PROGRAMS):
        return Inputs(read_source(model), data, plain, relax=relax)
    from cvxc.exchange.as_model import read_as_model

    if data:
        raise CvxError(f"{model} holds all of its own data, so it takes no `{next(iter(data))}`")
    return Inputs(*read_as_model(Path(model)), plain, relax=relax)


def read_source(source: SourceLike) -> Source:
    if isinstance(source, str) and ("\n" in source or not source.lower().endswith(".cvx")):
        return text_source(source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a model is text or the path of a .cvx file, not {type(source).__name__}")
    path = Path(source)
    if path.is_file():
        limits.SOURCE.check(path.stat().st_size, subject=str(path))
    found = Source(_unix_lines(files.read_text(path)), str(path), str(path.absolute().parent))
    if path.suffix.lower() != ".cvx":
        _require_syntax(found)
    return found


def _require_syntax(source: Source) -> None:
    """A file with another suffix that does not parse is most likely in another format."""
    try:
        parse(source)
    except CvxError as error:
        found = diagnostic_of(error)
        hint = f"this was read as .cvx text; cvxc also reads cone programs named {listing(CONE_PROGRAMS, 'or')}"
        raise error_from(replace(found, help="; ".join(filter(None, [found.help, hint])))) from None


def text_source(text: str) -> Source:
    return Source(_unix_lines(text), folder=os.getcwd())


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_data(data: Data | None) -> dict[str, Table]:
    """A private copy of each value, with files read."""
    if data is not None and not hasattr(data, "items"):
        raise TypeError(f"data is a mapping from names to values, not {type(data).__name__}")
    tables = {}
    for key, value in () if data is None else data.items():
        if not isinstance(key, str):
            raise CvxError(f"the names in the data must be text, but one is {key!r}")
        name = unicodedata.normalize("NFC", key)
        if isinstance(value, os.PathLike):
            tables[name] = files.read_one(Path(value), name)
        else:
            tables[name] = value if isinstance(value, Table) else from_python(value, f"`{name}`")
    return tables


@dataclass(frozen=True)
class Inputs:
    """All that a problem is made from, and so all that a pickle of it holds."""

    source: Source
    data: Mapping[str, Table]
    plain: bool = False
    loaded: dict[tuple[str, str, LoadOptions], Table] = field(default_factory=dict)
    relax: bool = False

    def load(self, folder: str, written: str, options: LoadOptions) -> Table:
        if (key := (folder, written, options)) not in self.loaded:
            path = files.locate(folder, written)
            shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            self.loaded[key] = files.read_one(shown, options=options)
        return self.loaded[key]

    def data_for(self, statements: Sequence[tree.Node]) -> dict[str, Table]:
        """The data, less the saved outputs whose names the model defines anew, as a file that predicts may `rmse`."""
        defined = {
            one.name
            for one in statements
            if (isinstance(one, tree.Declaration) and one.kind == "variable")
            or (isinstance(one, tree.Definition | tree.Output) and not tree.restates(one))
        }
        return {name: table for name, table in self.data.items() if table.saved_as != "output" or name not in defined}

    def with_data(self, changes: Mapping[str, Table]) -> Inputs:
        return replace(self, data={**self.data, **changes}, loaded=dict(self.loaded))
