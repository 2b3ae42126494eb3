"""The quick fixes of the models in `diagnostics/`: which are offered, that each mends, and that no wording matters."""

import pickle
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from editing import opened

from cvxc.base.diagnostics import CvxError, Diagnostic
from cvxc.editor.fixes import quick_fixes

FILES = sorted(Path(__file__).parent.glob("diagnostics/**/*.txt"))
# The editor has no data but what the text holds.
DATA = "X = [1, 0; 1, 1; 1, 2]\nY = [1, 0; 2, 1; 4, 1]\ny = [1; 2; 4]\nw = [1; -1]\nS = [2, 1; 1, 3]\n".splitlines()


def documents():
    for path in FILES:
        for part in path.read_text("utf-8").split("====\n")[1:]:
            model = part.partition("\n----\n")[0].strip("\n")
            data = [line for line in DATA if re.search(rf"\b{line[0]}\b", model)]
            with suppress(CvxError):  # The whole text may be over a limit.
                document = opened("\n".join([*data, model]))
                yield document, document.diagnostics


def applied(document, fix):
    return document.source.text[: fix.span.start] + fix.text + document.source.text[fix.span.end :]


@pytest.fixture(scope="module")
def offered():
    """Each fix, with its document and its diagnostic."""
    return [
        (document, found, fix)
        for document, each in documents()
        for found in each
        for fix in quick_fixes(document, found)
    ]


def test_the_fixes_on_offer(offered, golden):
    lines = [f"{found.span.brief}  ->  {fix.title}\n" for _, found, fix in offered]
    golden("fixes.txt", "".join(lines))


def test_each_fix_removes_its_diagnostic(offered):
    """The edited text is opened afresh, so that nothing is remembered from the trial that admitted the fix."""
    for document, found, fix in offered:
        before, after = (
            [one.message for one in version.diagnostics] for version in (document, opened(applied(document, fix)))
        )
        assert after.count(found.message) < before.count(found.message), applied(document, fix)


def test_rewording_removes_no_fix(offered, monkeypatch):
    make = Diagnostic.__init__

    def reworded(self, *arguments, **options):
        make(self, *arguments, **options)
        for part in ("message", "note", "help"):
            object.__setattr__(self, part, getattr(self, part).upper().replace("`", ""))

    monkeypatch.setattr(Diagnostic, "__init__", reworded)
    for document, _, fix in offered:
        again = opened(document.source.text)
        assert fix.title in [one.title for found in again.diagnostics for one in quick_fixes(again, found)]


def test_a_pickle_keeps_the_fixes_and_needs_none():
    (found,) = opened("variable x\nx > 0").diagnostics
    assert [one.text for one in pickle.loads(pickle.dumps(found)).fixes] == [one.text for one in found.fixes] != []
    del found.__dict__["fixes"]  # A diagnostic that an earlier release pickled has no such field.
    assert not replace(pickle.loads(pickle.dumps(found))).fixes
