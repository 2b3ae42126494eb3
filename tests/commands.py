"""Running the command: in this process, which is quick, or as a real one, for terminals and signals."""

import json
import os
import select
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from click.testing import CliRunner

from cvxc.cli.commands import cli

COMMAND = [sys.executable, "-m", "cvxc"]


def run(*words, status=0):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def record(*words, status=0):
    return strict_json(run(*words, "--json", status=status).stdout)


@contextmanager
def on_terminal(*words):
    """The running command, in a process group of its own, and a function that reads its terminal up to a pattern."""
    import pty

    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *map(str, words)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm", "NO_COLOR": "1"},
        start_new_session=True,
    )
    os.close(theirs)
    seen = bytearray()

    def read_until(pattern):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not (pattern and pattern.search(seen.decode(errors="replace"))):
            if select.select([ours], [], [], 1)[0]:
                chunk = b""
                with suppress(OSError):  # how Linux says that the other end is closed
                    chunk = os.read(ours, 4096)
                if not chunk:
                    break
                seen.extend(chunk)
        text = seen.decode(errors="replace")
        assert pattern is None or pattern.search(text), text
        return text

    try:
        yield process, read_until
    finally:
        process.kill()
        process.communicate()
        os.close(ours)
