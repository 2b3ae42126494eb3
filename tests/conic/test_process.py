"""Nothing that the solver does takes the process down."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import clarabel
import pytest
from planted import KINDS, planted

import cvxc
from cvxc.conic.backend import memory

LONG = "variable X(70, 70) psd; minimize trace(randn(70, 70, 0)*X); diag(X) == 1"
BALL = "variable x(2); maximize x[1]; norm2(x) <= 3"


def test_a_panic_is_a_failed_attempt(monkeypatch):
    real, calls = clarabel.DefaultSolver, []

    class PanicException(BaseException):
        pass

    def panics_at_first(*arguments):
        calls.append(arguments)
        if len(calls) <= panics:
            raise PanicException
        return real(*arguments)

    monkeypatch.setattr(clarabel, "DefaultSolver", panics_at_first)
    panics = 1
    assert cvxc.solve(BALL).objective == pytest.approx(3)
    panics = 1000
    assert cvxc.solve(BALL).status == "failed"


def test_a_semidefinite_block_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 2**28)
    with pytest.raises(cvxc.CvxError, match="limit"):
        cvxc.solve(LONG, optimize=False)
    banded = "variable t; C = sparse(1:199, 2:200, 1, 200, 200); minimize t; t*eye(200) >> C + C'"
    assert cvxc.solve(banded).objective == pytest.approx(1.9997557139)  # 2·cos(π/201)


def test_limits_stop_the_solve():
    assert cvxc.solve(LONG, time_limit=0.05).status == "stopped"
    assert cvxc.solve(BALL, time_limit=0).status == "stopped"
    assert cvxc.solve(BALL, clarabel_settings={"max_iter": 1}).status == "stopped"


def test_a_wrong_setting_is_named():
    with pytest.raises(cvxc.CvxError, match="max_iter"):
        cvxc.solve(BALL, clarabel_settings={"maxiter": 1})


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_interrupts_and_the_next_solve_works():
    script = f"""
import os, signal, threading, time, cvxc
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    while not any(thread.name == "cvxc solver" for thread in threading.enumerate()):
        time.sleep(0.01)
    os.kill(os.getpid(), {int(signal.SIGINT)})
threading.Thread(target=interrupt).start()
try:
    cvxc.solve({LONG!r}, optimize=False)
except KeyboardInterrupt:
    print("interrupted", round(cvxc.solve({BALL!r}).objective, 6))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=100, check=True)
    assert (done.stdout, done.stderr) == ("interrupted 3.0\n", "")


def test_threads_do_not_disturb_each_other():
    problems = [planted(kind, seed, 2, size=40) for kind in KINDS for seed in range(3)]
    with ThreadPoolExecutor(4) as pool:
        solutions = list(pool.map(lambda problem: cvxc.solve(*problem[:2]), problems))
    assert [one.objective for one in solutions] == pytest.approx([optimum for *_, optimum in problems], rel=2e-6)


def test_a_program_that_may_not_fit_is_solved_in_another_process(monkeypatch):
    monkeypatch.setattr(memory, "surely_fits", lambda program: False)
    assert cvxc.solve(
        "variable x(3000); minimize norm_inf(x); cumsum(x)[end] == 3000", optimize=False
    ).objective == pytest.approx(1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_sparse_factor_that_does_not_fit_is_an_error_and_no_abort():
    script = """
import resource, psutil, numpy as np, scipy.sparse as sp, cvxc
A = sp.csr_array((np.ones(240_000), np.random.default_rng(0).integers(40_000, size=(2, 240_000))))
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29,) * 2)
try:
    cvxc.solve("variable x(cols(A)); minimize sum(x); A*x >= -1; -5 <= x <= 5", {"A": A}, optimize=False)
except cvxc.CvxError as error:
    print(error)
"""
    assert (
        "of memory that is free"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    )
