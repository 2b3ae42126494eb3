"""This module reads JSON files: one value, an object of named values, or saved results."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, BinaryIO

from cvxc.base.diagnostics import CvxError, shorten
from cvxc.data.formats import saved
from cvxc.data.guards import DamagedFile, require_room
from cvxc.data.streams import decoded, size_of
from cvxc.data.table import Table, from_file, one_of_many

_MEMORY_FOR_A_BYTE = 12  # Each number becomes a Python object in a list.


def read_json(stream: BinaryIO, file: str) -> Table | dict[str, Table]:
    require_room(file, _MEMORY_FOR_A_BYTE * size_of(stream))
    content = parse_json(decoded(stream, file)[0].read(), file)
    if not isinstance(content, dict):
        return from_file(content, file)
    if saved.holds_results(content):
        return saved.from_json(content, file)
    return {name: one_of_many(value, file, name) for name, value in content.items()}


def parse_json(text: str, file: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            name = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise CvxError(f"{file} gives `{shorten(name)}` twice")
        return result

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise CvxError(f"{file}, line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError) as error:  # Python limits the depth of lists, and the digits of an integer.
        raise DamagedFile(error) from error
