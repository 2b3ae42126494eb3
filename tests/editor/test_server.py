"""`cvxc lsp` as a real process, through pygls's client."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager

import pytest
from commands import COMMAND
from lsprotocol import types
from pygls.lsp.client import LanguageClient

MODEL = 'D = load("d.csv")\r\nvariable 𝑥(cols(D))\r\nminimize sum_squares(D*𝑥) + hubber(𝑥[1])\r\nnorm2(𝑥) >= 1\r\n'


@asynccontextmanager
async def connected(**capabilities):
    client, published = LanguageClient("tests", "1"), asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(*COMMAND, "lsp")
    try:
        async with asyncio.timeout(60):
            answer = await client.initialize_async(types.InitializeParams(types.ClientCapabilities(**capabilities)))
            client.initialized(types.InitializedParams())
            yield client, published, answer.capabilities
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
    assert client._server.returncode == 0


def between(line, start, end):
    return types.Range(types.Position(line, start), types.Position(line, end))


async def edit_a_model(uri):
    """Positions count UTF-16 units, of which 𝑥 takes two."""
    file = types.TextDocumentIdentifier(uri)
    async with connected() as (client, published, capabilities):

        def change(version, text):
            whole = types.TextDocumentContentChangeWholeDocument(text)
            edition = types.VersionedTextDocumentIdentifier(version, uri)
            client.text_document_did_change(types.DidChangeTextDocumentParams(edition, [whole]))

        client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "cvx", 1, MODEL)))
        unknown, not_convex = (await published.get()).diagnostics
        assert (unknown.range, unknown.severity) == (between(2, 29, 42), types.DiagnosticSeverity.Error)
        assert "convex" in not_convex.message

        hover = await client.text_document_hover_async(types.HoverParams(file, types.Position(2, 22)))
        assert (hover.range, "a vector of 3 entries" in hover.contents.value) == (between(2, 21, 25), True)
        place = await client.text_document_definition_async(types.DefinitionParams(file, types.Position(2, 36)))
        assert place.range == between(1, 9, 11)
        items = await client.text_document_completion_async(types.CompletionParams(file, types.Position(2, 31)))
        huber = await client.completion_item_resolve_async(next(one for one in items if one.label == "huber"))
        assert capabilities.completion_provider.resolve_provider
        assert "Rule" in huber.documentation.value
        colours = await client.text_document_semantic_tokens_full_async(types.SemanticTokensParams(file))
        assert list(colours.data[:4]) == [
            0,
            4,
            4,
            capabilities.semantic_tokens_provider.legend.token_types.index("function"),
        ]
        for beyond in (types.Position(99, 0), types.Position(1, 999), types.Position(4, 0)):
            await client.text_document_hover_async(types.HoverParams(file, beyond))
            await client.text_document_completion_async(types.CompletionParams(file, beyond))

        asked = types.CodeActionParams(file, unknown.range, types.CodeActionContext([unknown]))
        (action,) = await client.text_document_code_action_async(asked)
        assert list(action.edit.changes[uri]) == [types.TextEdit(between(2, 29, 35), "huber")]
        change(2, MODEL.replace("hubber", "huber").replace(">=", "<="))
        mended = await published.get()
        assert (mended.version, list(mended.diagnostics)) == (2, [])

        change(3, "(" * 10_000_001)
        assert "limit" in (await published.get()).diagnostics[0].message
        client.text_document_did_close(types.DidCloseTextDocumentParams(file))
        assert not (await published.get()).diagnostics


def test_a_session_of_editing(tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    (folder / "d.csv").write_text("a,b\n1,2\n3,4\n5,7\n")
    asyncio.run(edit_a_model((folder / "model.cvx").as_uri()))


def open_text(client, text):
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem("untitled:a", "cvx", 1, text)))
    return types.TextDocumentIdentifier("untitled:a")


@pytest.mark.parametrize(("encoding", "units"), [("utf-16", 2), ("utf-8", 4), ("utf-32", 1)])
def test_columns_follow_an_edit_before_an_unchanged_statement(encoding, units):
    """The statements keep their columns in characters, so the server reuses them with their spans in the old text."""
    rest = '"; variable x; minimize sqare(x); abs(x)*2 <= 1; sqrt(abs(x)) <= 1'

    def around(part, skipped=0):
        start = len('s = "') + 2 * units + rest.rindex(part) + skipped
        return between(0, start, start + len(part) - skipped)

    async def session():
        async with connected(general=types.GeneralClientCapabilities(position_encodings=[encoding])) as connection:
            client, published, _ = connection
            file = open_text(client, 's = "ab' + rest)
            await published.get()
            whole = types.TextDocumentContentChangeWholeDocument('s = "😀😀' + rest)
            edition = types.VersionedTextDocumentIdentifier(2, file.uri)
            client.text_document_did_change(types.DidChangeTextDocumentParams(edition, [whole]))
            unknown, not_convex = (await published.get()).diagnostics
            assert unknown.range == around("sqare(x)")
            assert not_convex.related_information[0].location.range == around("abs(x)")
            asked = types.CodeActionParams(file, unknown.range, types.CodeActionContext([unknown]))
            (action,) = await client.text_document_code_action_async(asked)
            assert list(action.edit.changes[file.uri]) == [types.TextEdit(around("sqare"), "square")]
            hover = await client.text_document_hover_async(types.HoverParams(file, around("*2").start))
            assert hover.range == around("abs(x)*2")
            place = await client.text_document_definition_async(types.DefinitionParams(file, around("x)*2").start))
            assert place.range == around("variable x", len("variable "))

    asyncio.run(session())


@pytest.mark.parametrize("formats", [None, ["plaintext"], ["markdown", "plaintext"]])
def test_documentation_is_in_the_format_that_the_client_prefers(formats):
    preferred = formats and list(map(types.MarkupKind, formats))
    item = types.ClientCompletionItemOptions(documentation_format=preferred)
    capabilities = types.TextDocumentClientCapabilities(
        hover=types.HoverClientCapabilities(content_format=preferred),
        completion=types.CompletionClientCapabilities(completion_item=item),
    )

    async def session():
        async with connected(text_document=capabilities) as (client, _, _):
            file, at = open_text(client, "a = sum_squares(2)"), types.Position(0, 5)
            hover = await client.text_document_hover_async(types.HoverParams(file, at))
            items = await client.text_document_completion_async(types.CompletionParams(file, at))
            chosen = await client.completion_item_resolve_async(next(one for one in items if "_squares" in one.label))
            return hover.contents, chosen.documentation

    kind = formats[0] if formats else "plaintext"
    for content in asyncio.run(session()):
        assert (content.kind, "\\_" in content.value) == (kind, kind == "markdown")


def test_an_exit_without_a_shutdown_is_a_failure():
    start = {"id": 1, "method": "initialize", "params": {"capabilities": {}}}
    bodies = [json.dumps({"jsonrpc": "2.0"} | message) for message in (start, {"method": "exit"})]
    stream = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies).encode()
    done = subprocess.run([*COMMAND, "lsp"], input=stream, capture_output=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (1, b"")
