from pathlib import Path

import pytest


@pytest.fixture
def golden(request):
    """Compares a text with a file in this folder; `pytest tests/golden --update-golden` rewrites the file instead."""

    def compare(name, text):
        path = Path(__file__).parent / name
        if request.config.getoption("--update-golden"):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, "utf-8", newline="\n")
        assert path.exists(), f"{name} is new: run `pytest tests/golden --update-golden`, and read it"
        assert text == path.read_text("utf-8")

    return compare
