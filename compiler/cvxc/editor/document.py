"""A document is one version of an open file, with all that can be known of it without the data of a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from cvxc.atoms import BUILTINS
from cvxc.base.diagnostics import CvxError, Diagnostic, Edit, Source, Span, diagnostic_of, locate, warning
from cvxc.base.memo import Memo, Records
from cvxc.editor.data_files import DataFiles
from cvxc.editor.stand_ins import TRIALS, TYPICAL, Missing, Trial
from cvxc.model.model import CONES
from cvxc.model.nodes.expression import as_expr
from cvxc.pipeline.check import sides_of
from cvxc.pipeline.compile import guarded
from cvxc.pipeline.diagnose import diagnose, in_order, place_of
from cvxc.semantics.operations import calls
from cvxc.semantics.operations.elsewhere import is_slip, unknown_function
from cvxc.semantics.scope.names import HABITS, resolve_names
from cvxc.semantics.scope.symbols import Analysis
from cvxc.syntax import tree
from cvxc.syntax.recovery import parse_all
from cvxc.syntax.tree import Node


class Document:
    """Its spans may lie in the text of an earlier version, at the same line and column."""

    def __init__(self, source: Source, files: DataFiles, earlier: Document | None = None) -> None:
        self.source, self.files, self.syntax_errors = source, files, list[Diagnostic]()
        with guarded():
            parsed = parse_all(source, self.syntax_errors.append)
        kept = {_identity(one): one for one in earlier.statements} if earlier else {}
        self.statements: list[Node] = [kept.get(_identity(one), one) for one in parsed]
        self.names = resolve_names(self.statements, (), lambda error: None)
        # What a statement means rests on the values of the names in it, which the records know, and on these.
        functions = [one for one in self.statements if isinstance(one, tree.Function)]
        self.generation = files.generation()
        self.setting: object = source.folder, self.generation, set(self.names.defined), functions
        earlier = earlier if earlier and earlier.setting == self.setting else None
        self.records: dict[Trial | None, Records] = dict(earlier.records) if earlier else {}
        self.declarations: dict[str, Node] = dict(earlier.declarations) if earlier else {}  # No text has these.

    def edited(self, text: str) -> Document:
        return Document(replace(self.source, text=text), self.files, self)

    @cached_property
    def undeclared(self) -> list[tree.Name]:
        """The first use of each name that only data can supply, or that is the variable."""
        names = self.names
        broken = [one.error for one in self.statements if isinstance(one, tree.Broken)]
        open_names = [names.used[name] for name, error in names.unknown.items() if error not in broken]
        return [*open_names, *filter(None, [names.inferred])]

    @cached_property
    def analysis(self) -> Analysis:
        """What has no data has no value here, and draws no complaint."""
        return self._diagnose(None, self._declaring(None))

    @cached_property
    def missing(self) -> Missing:
        return Missing.of(self._declaring(None), self.analysis, self.names.inferred)

    @cached_property
    def typical(self) -> Analysis:
        return self._diagnose(TYPICAL, self._declaring(TYPICAL))

    def on_trial(self, trial: Trial, statements: Sequence[Node]) -> Analysis:
        """It covers these statements, and may leave out those that they do not need."""
        return self.typical if trial is TYPICAL else self._diagnose(trial, self._needed_by(statements))

    def _diagnose(self, trial: Trial | None, statements: Sequence[Node]) -> Analysis:
        memo, data = Memo(self.records.get(trial)), self.missing.data(trial) if trial else {}
        with guarded():
            analysis = diagnose(statements, data, self.files.load, memo)
        self.records[trial] = memo.records
        return analysis

    def _declaring(self, trial: Trial | None) -> list[Node]:
        """The statements, after a declaration of each undeclared name. The variable needs data to be given a size."""
        has_data = all(one.default for one in self.statements if isinstance(one, tree.Declaration))
        variable = self.names.inferred if trial or has_data else None
        for use in self.undeclared:
            if use.name not in self.declarations:
                self.declarations[use.name] = tree.Declaration(use.span, (), "parameter", use.name, (), (), None)
        return [*(self.declarations[use.name] for use in self.undeclared if use is not variable), *self.statements]

    def sources(self, node: Node) -> set[str]:
        """The names on which its meaning rests. The undeclared variable's size may rest on any data."""
        found = {source for name in self.analysis.names.read_by(node) for source in self.analysis.sources(name)}
        return found | self.missing.names if self.names.inferred and self.names.inferred.name in found else found

    def statement_at(self, place: tuple[int, int]) -> Node | None:
        """The last that starts at or before this line and column."""
        return next((one for one in reversed(self.statements) if (one.span.line, one.span.column) <= place), None)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        no_data = {one.missing_data.message for one in self.analysis.symbols.values() if one.missing_data}
        found = [*self.syntax_errors, *(one for one in self.analysis.diagnostics if one.message not in no_data)]
        for more in (self._faulty_calls, self._faults_with_any_data):
            at_fault = {self.statement_at(place_of(one)) for one in found if one.severity == "error"}
            found += more([one for one in self.statements if one not in at_fault])
        return in_order([*found, *self._slips()])

    def _faulty_calls(self, statements: Sequence[Node]) -> Iterator[Diagnostic]:
        """A call whose arguments have no values is never made, but its name and its form can be checked."""
        own = [one.name for one in self.statements if isinstance(one, tree.Function)]
        allowed = {*own, *CONES, *(self.names.unknown if self.syntax_errors else ())}
        for call in (node for one in statements for node in one.descendants() if isinstance(node, tree.Call)):
            try:
                if call.name in BUILTINS and call.name not in own:
                    given = zip(call.keywords, call.children, strict=True)
                    calls.bind(BUILTINS[call.name], [calls.Argument(key, as_expr(1), one.span) for key, one in given])
                elif call.name not in allowed:
                    raise unknown_function(call.name, call, own, is_value=call.name in self.analysis.symbols)
            except CvxError as error:
                yield diagnostic_of(locate(error, call.span))

    def _faults_with_any_data(self, statements: Sequence[Node]) -> list[Diagnostic]:
        missing, checked = self.missing, set(statements)
        if not missing.names & self.analysis.fitted:
            return []

        def could_count(found: Diagnostic) -> bool:
            statement = self.statement_at(place_of(found))
            if statement is None or statement not in checked or not missing.names & (used := self.sources(statement)):
                return False
            if isinstance(statement, tree.Declaration) and statement.kind == "parameter":
                return False
            involved = [statement, *(self.names.defined[name] for name in used & self.names.defined.keys())]
            if any(map(_holds_text, involved)):  # A stand-in has no names along its axes, and no text.
                return False
            return not used & missing.shapeless or "convex" in found.message or "concave" in found.message

        faults = list(filter(could_count, self.typical.diagnostics))
        for trial in TRIALS[1:]:
            suspects = list(filter(None, (self.statement_at(place_of(one)) for one in faults)))
            drawn = self.on_trial(trial, suspects).diagnostics if faults else ()
            again = {(place_of(one), missing.wording(one, trial)) for one in drawn}
            faults = [one for one in faults if (place_of(one), missing.wording(one, TYPICAL)) in again]
        return [named for one in faults if (named := missing.in_names(one, TYPICAL))]

    def _needed_by(self, suspects: Sequence[Node]) -> list[Node]:
        """These statements, the objective, what may bound their variables, and all that those read."""
        read = {name for one in suspects for name in self.sources(one)}
        kept = {*suspects, *(one for one in self.statements if isinstance(one, tree.Objective) or read & sides_of(one))}
        read = {name for one in kept for name in self.sources(one)}

        def is_needed(one: Node) -> bool:
            is_named = isinstance(one, tree.Definition | tree.Output) or tree.declares(one, "variable")
            return (
                one.name in read if isinstance(one, tree.Named) and is_named else not isinstance(one, tree.Constraint)
            )

        return [one for one in self._declaring(TYPICAL) if one in kept or is_needed(one)]

    def _slips(self) -> Iterator[Diagnostic]:
        """An undeclared name may be data, so it draws at most a warning."""
        for use in self.undeclared:
            stem = use.name.rstrip("0123456789")  # Numbered names, such as `theta0`, differ on purpose.
            near = (
                name for name in self.names.defined if name.rstrip("0123456789") != stem and is_slip(use.name, name)
            )
            if len(use.name) > 2 and (meant := HABITS.get(use.name) or next(near, None)):
                message = f"`{use.name}` is not defined, so the data must supply it"
                yield warning(message, use.span, f"write `{meant}`", [Edit(meant, use.span.find(use.name))])


def moved_to(source: Source, span: Span) -> Span:
    """The span at the same line and column of another version of its text."""
    start = source.line_starts[min(span.line, len(source.line_starts)) - 1] + span.column - 1
    return Span(source, start, start + span.end - span.start)


def _identity(statement: Node) -> tuple[object, ...]:
    span: Span = statement.span
    kind = statement.kind if isinstance(statement, tree.Declaration) else type(statement)
    return kind, span.line, span.column, span.raw


def _holds_text(statement: Node) -> bool:
    return any(isinstance(node, tree.Literal) and isinstance(node.value, str) for node in statement.descendants())
