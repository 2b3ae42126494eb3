"""Compiled code hears neither Ctrl-C nor a deadline, so long calls run in a thread, and risky ones in a process."""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any, TypeVar

from cvxc.conic.run import LimitReached, Run

T = TypeVar("T")
SOLVER_THREAD = "cvxc solver"
_GRACE = 0.25  # For this many seconds past the deadline, a solver may still hand over its last iterate.
_POLL = 0.05  # Waiting in steps this short makes Ctrl-C feel immediate.
_CHILD = """import pickle, sys
sys.path[:], answers, sys.stdout = pickle.load(sys.stdin.buffer), sys.stdout.buffer, sys.stderr
work, arguments = pickle.load(sys.stdin.buffer)
pickle.dump(work(*arguments), answers)"""


def in_thread(work: Callable[[], T], run: Run) -> T:
    """If it is given up on, the work is left to end by itself."""
    future: Future[T] = Future()

    def work_and_tell() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work_and_tell, name=SOLVER_THREAD).start()
    while wait([future], _POLL).not_done:
        if run.time_left < -_GRACE:
            raise LimitReached
    return future.result()


def in_process(work: Callable[..., T], arguments: tuple[Any, ...], run: Run) -> T:
    """A process that dies raises MemoryError here, since Rust and the kernel each end one that lacks memory."""
    command, pipe = [sys.executable, "-c", _CHILD], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        try:
            request = pickle.dumps(sys.path) + pickle.dumps((work, arguments))
            answer = in_thread(lambda: child.communicate(request)[0], run)
        finally:
            child.kill()
    if child.returncode:
        raise MemoryError
    result: T = pickle.loads(answer)
    return result
