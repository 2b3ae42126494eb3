"""The language server speaks to one editor, over standard input and output."""

from __future__ import annotations

import asyncio
import os
from bisect import bisect_right
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygments import token

from cvxc.atoms import BUILTINS
from cvxc.base.diagnostics import CvxError, Diagnostic, Source, Span, diagnostic_of
from cvxc.editor.completion import completions
from cvxc.editor.data_files import DataFiles
from cvxc.editor.document import Document, moved_to
from cvxc.editor.fixes import quick_fixes
from cvxc.editor.highlight import CvxLexer
from cvxc.editor.hover import Paragraph, describe_builtin, hover, render
from cvxc.editor.lookup import Place, definition
from cvxc.pipeline.inputs import text_source

_PAUSE = 0.005  # Keys that arrived during one check are all read within this many seconds, and share the next.
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}
# An editor without TextMate grammars, such as Neovim, takes its colours from these.
_COLOURS = {
    token.Comment.Single: "comment",
    token.String.Double: "string",
    token.Keyword: "keyword",
    token.Keyword.Declaration: "keyword",
    token.Keyword.Constant: "keyword",
    token.Keyword.Type: "type",
    token.Name.Class: "type",
    token.Name.Builtin: "function",
    token.Name.Label: "property",
    token.Number: "number",
}
_LEGEND = sorted(set(_COLOURS.values()))


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("cvxc", version("cvxc"), text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.files, self.documents, self.timers = DataFiles(), dict[str, Document](), dict[str, asyncio.TimerHandle]()
        self.is_shut_down, self.exit_code = False, 0

    def source(self, uri: str) -> Source:
        return text_source(self.workspace.get_text_document(uri).source)

    def document(self, uri: str) -> Document:
        text = self.source(uri).text
        known = self.documents.get(uri)
        if known is None or known.source.text != text or known.generation != self.files.generation():
            path = to_fs_path(uri) if uri.startswith("file:") else None
            folder = os.path.dirname(path) if path else self.workspace.root_path or ""
            known = self.documents[uri] = Document(Source(text, path or uri, folder), self.files, known)
        return known

    def check_soon(self, uri: str) -> None:
        self.cancel_check(uri)
        self.timers[uri] = asyncio.get_running_loop().call_later(_PAUSE, self.publish, uri)

    def cancel_check(self, uri: str) -> None:
        if timer := self.timers.pop(uri, None):
            timer.cancel()

    def publish(self, uri: str) -> None:
        try:
            document = self.document(uri)
            shown = [self.shown(uri, document.source, one) for one in document.diagnostics]
        except CvxError as error:  # The file as a whole is over a limit.
            shown = [self.shown(uri, self.source(uri), diagnostic_of(error))]
        edition = self.workspace.get_text_document(uri).version
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, shown, edition))

    def shown(self, uri: str, source: Source, found: Diagnostic) -> types.Diagnostic:
        return types.Diagnostic(
            self.range(source, found.span or Span(source, 0, 0)),
            "\n".join(filter(None, [found.message, found.note, found.help and f"help: {found.help}"])),
            _SEVERITIES[found.severity],
            source="cvxc",
            related_information=[
                types.DiagnosticRelatedInformation(types.Location(uri, self.range(source, span)), remark)
                for span, remark in found.others
            ],
        )

    def range(self, source: Source, span: Span) -> types.Range:
        """Columns are counted in `source`, since the span's own text may have had other characters before it."""
        span = moved_to(source, span)
        return types.Range(self.position(source, span.start), self.position(source, span.end))

    def position(self, source: Source, offset: int) -> types.Position:
        line = bisect_right(source.line_starts, offset) - 1
        before = source.text[source.line_starts[line] : offset]
        return types.Position(line, self.workspace.position_codec.client_num_units(before))

    def place(self, uri: str, position: types.Position) -> tuple[Document, Place]:
        lines = (document := self.document(uri)).source.text.split("\n")
        line = min(position.line, len(lines) - 1)
        own = self.workspace.position_codec.position_from_client_units(
            [lines[line] + "\n"], types.Position(0, position.character)
        )
        return document, (line + 1, own.character + 1)

    def markup(self, parts: Sequence[Paragraph], capability: str) -> types.MarkupContent:
        """The text in the format that the client prefers. A client that names none may be unable to show Markdown."""
        formats: Any = self.client_capabilities.text_document
        for name in capability.split("."):
            formats = getattr(formats, name, None)  # A client may leave out any level.
        kind = types.MarkupKind(formats[0]) if formats else types.MarkupKind.PlainText
        return types.MarkupContent(kind, render(parts, as_markdown=kind is types.MarkupKind.Markdown))


server = Server()


@server.feature(types.INITIALIZED)
def _warm_up(params: types.InitializedParams) -> None:
    """The first check builds the parser and imports the rules, which the first keystroke should not wait for."""
    _ = Document(Source("parameter a(n); variable x; minimize log(x*x - a[1])"), server.files).diagnostics


@server.feature(types.SHUTDOWN)
def _shut_down(params: None) -> None:
    server.is_shut_down = True


@server.feature(types.EXIT)
def _exit(params: None) -> None:
    """The protocol asks for the code 1 after an exit without a shutdown, but pygls swallows its own `SystemExit`."""
    server.exit_code = 0 if server.is_shut_down else 1


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.check_soon(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    server.check_soon(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    server.check_soon(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.cancel_check(uri := params.text_document.uri)
    server.documents.pop(uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.HoverParams) -> types.Hover | None:
    document, place = server.place(params.text_document.uri, params.position)
    if (found := hover(document, place)) is None:
        return None
    return types.Hover(server.markup(found[1], "hover.content_format"), server.range(document.source, found[0]))


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.DefinitionParams) -> types.Location | None:
    document, place = server.place(params.text_document.uri, params.position)
    span = definition(document, place)
    return types.Location(params.text_document.uri, server.range(document.source, span)) if span else None


@server.feature(
    types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=['"'], resolve_provider=True)
)
def _completion(params: types.CompletionParams) -> list[types.CompletionItem]:
    offers = completions(*server.place(params.text_document.uri, params.position))
    return [
        types.CompletionItem(one.text, kind=types.CompletionItemKind[one.kind], detail=one.detail or None)
        for one in offers
    ]


@server.feature(types.COMPLETION_ITEM_RESOLVE)
def _documented(item: types.CompletionItem) -> types.CompletionItem:
    if item.label in BUILTINS and item.detail == BUILTINS[item.label].signature:
        prose = describe_builtin(item.label)[1:]
        item.documentation = server.markup(prose, "completion.completion_item.documentation_format")
    return item


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
def _actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, wanted = params.text_document.uri, params.range
    document = server.document(uri)
    return [
        types.CodeAction(
            fix.title,
            types.CodeActionKind.QuickFix,
            [shown],
            edit=types.WorkspaceEdit({uri: [types.TextEdit(server.range(document.source, fix.span), fix.text)]}),
        )
        for found in document.diagnostics
        if (shown := server.shown(uri, document.source, found)).range.start.line <= wanted.end.line
        and wanted.start.line <= shown.range.end.line
        for fix in quick_fixes(document, found)
    ]


@server.feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, types.SemanticTokensLegend(_LEGEND, []))
def _colours(params: types.SemanticTokensParams) -> types.SemanticTokens:
    source = server.source(params.text_document.uri)
    data, last = [], types.Position(0, 0)
    for offset, kind, text in CvxLexer().get_tokens_unprocessed(source.text):
        if kind in _COLOURS:
            at, length = server.position(source, offset), server.workspace.position_codec.client_num_units(text)
            column = at.character - last.character * (at.line == last.line)
            data += [at.line - last.line, column, length, _LEGEND.index(_COLOURS[kind]), 0]
            last = at
    return types.SemanticTokens(data)
