"""This module runs a job's tasks here, on an executor, in new processes or on Dask, and yields their outcomes."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Executor, Future
from contextlib import closing, contextmanager
from itertools import chain, takewhile
from multiprocessing.queues import Queue
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from cvxc.base.diagnostics import CvxError
from cvxc.base.extras import require_extra
from cvxc.conic.answer import Status
from cvxc.sweep.outcome import Job, Task, TaskOutcome, run_tasks

OutcomeStream: TypeAlias = Generator[tuple[Task, TaskOutcome], None, None]

_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CONNECT_SECONDS = 10  # Dask's own 30 is long to wait after a mistyped address.
# A run's first solve is cold, and costs a few warm ones. But progress is heard of only when a run ends.
_LONGEST_RUN = 16
_POLL = 0.1  # On Windows, a wait without a timeout does not hear Ctrl-C.
_RUNS_FOR_A_WORKER = 2  # Solves differ in length, so a worker that ends early should find another run to take.


def collect(stream: OutcomeStream, advance: Callable[[], None] | None = None) -> dict[Task, TaskOutcome]:
    outcomes = {}
    with closing(stream):  # On Ctrl-C this cancels what is left.
        for task, outcome in stream:
            outcomes[task] = outcome
            if advance:
                advance()
    return outcomes


def run_on_executor(job: Job, executor: Executor | None) -> OutcomeStream:
    if executor is None:
        return _run_here(job)
    if not isinstance(executor, Executor):
        hint = "; pass `client.get_executor()`" if hasattr(executor, "get_executor") else ""
        raise TypeError(f"`executor` is a concurrent.futures.Executor, not {type(executor).__name__}{hint}")
    if (client := _find_dask_client(executor)) is not None:
        return _run_on_dask(job, client, executor)
    if isinstance(executor, futures.ThreadPoolExecutor):
        return _run_in_threads(job, executor)
    # An executor cannot be asked to keep anything, so each worker gets the data with its whole share of the solves.
    runs = _runs(job, count := _count_workers(executor))
    shares = [list(chain.from_iterable(runs[start::count])) for start in range(min(count, len(runs)))]
    return _as_done(lambda batch: executor.submit(run_tasks, job, batch), shares)


def _runs(job: Job, workers: int) -> list[list[Task]]:
    return job.runs(max(1, min(_LONGEST_RUN, job.solves // (_RUNS_FOR_A_WORKER * workers))))


def _run_here(job: Job) -> OutcomeStream:
    for run in job.runs(job.solves):
        yield from zip(run, job.in_turn(run), strict=True)


def _run_in_threads(job: Job, executor: Executor) -> OutcomeStream:
    ended = threading.Event()  # A run that has begun cannot be cancelled, so after Ctrl-C it must stop by itself.

    def run(batch: list[Task]) -> list[TaskOutcome]:
        return run_tasks(job, takewhile(lambda _: not ended.is_set(), batch))

    try:
        yield from _as_done(lambda batch: executor.submit(run, batch), _runs(job, _count_workers(executor)))
    finally:
        ended.set()


def _as_done(
    submit: Callable[[list[Task]], Future[list[TaskOutcome]]],
    batches: Sequence[list[Task]],
    *,
    cancel: bool = True,
    fatal: tuple[type[Exception], ...] = (),
) -> OutcomeStream:
    """Submit the batches, and yield their outcomes. An error among `fatal` says that a batch kills its workers."""
    pending: dict[Future[list[TaskOutcome]], list[Task]] = {}
    # `as_completed` takes locks that Ctrl-C can leave held.
    done: SimpleQueue[Future[list[TaskOutcome]]] = SimpleQueue()

    def send(batches: Sequence[list[Task]]) -> None:
        for batch in batches:
            with _defer_interrupt():
                pending[future := submit(batch)] = batch
                future.add_done_callback(done.put)

    try:
        send(batches)
        while pending:
            try:
                batch = pending.pop(future := done.get(timeout=_POLL))
            except Empty:
                continue
            if not isinstance(future.exception(), fatal):
                yield from zip(batch, future.result(), strict=True)
            elif len(batch) > 1:  # Only the solve at fault should be lost.
                send([[task] for task in batch])
            else:
                trouble = "each worker that tried it died"
                yield batch[0], TaskOutcome(Status.FAILED, trouble, error=trouble)
    except futures.BrokenExecutor:
        raise CvxError("a worker died, so the solves stopped", help="if memory ran out, use fewer workers") from None
    except futures.CancelledError:
        raise CvxError("the executor cancelled the solves, or lost its cluster") from None
    finally:
        for future in pending if cancel else ():
            future.cancel()


def _run_on_dask(job: Job, client: Any, executor: Executor) -> OutcomeStream:
    from distributed import KilledWorker

    # As a task's result the data can be made again when a worker dies; scattered data would be lost with it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, pickle.dumps(job), key=f"cvxc-data-{uuid.uuid4().hex}")
    batches = _runs(job, sum(client.nthreads().values()) or 1)
    try:
        yield from _as_done(lambda batch: executor.submit(run_tasks, shared, batch), batches, fatal=(KilledWorker,))
    finally:
        shared.release()


def run_on_cluster(job: Job, address: str, notify: Callable[[str], None]) -> OutcomeStream:
    with require_extra("cluster", "--scheduler"):
        from distributed import Client
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CvxError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            notify("the cluster has no workers yet, so the solves wait for one")
        try:
            yield from _run_on_dask(job, client, client.get_executor(pure=False))
        except (ImportError, AttributeError, RuntimeError, pickle.UnpicklingError) as error:
            hint = "the scheduler and every worker need the same version of cvxc as this machine"
            raise CvxError(f"the cluster could not run the solves: {error}", help=hint) from None


def run_in_processes(job: Job, count: int) -> OutcomeStream:
    runs, context = _runs(job, count), multiprocessing.get_context("spawn")
    count, others = min(count, len(runs)), set(multiprocessing.active_children())
    jobs: Queue[Job] = context.Queue()  # As an argument, the data would make each start wait for the one before.
    jobs.cancel_join_thread()
    pool = futures.ProcessPoolExecutor(count, context, _start_worker, (jobs,))

    def submit(batch: list[Task]) -> Future[list[TaskOutcome]]:
        with _for_children():  # The pool starts its processes as work arrives.
            return pool.submit(_run_in_worker, batch)

    try:
        with _defer_interrupt():
            for _ in range(count):
                jobs.put(job)
        # The pool cancels its own futures: doing it here too would race with it when a worker dies.
        yield from _as_done(submit, runs, cancel=False)
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()  # After Ctrl-C, `shutdown` alone would wait for the solves under way.
        pool.shutdown(cancel_futures=True)
        jobs.close()


@contextmanager
def _for_children() -> Iterator[None]:
    """A process started here has one BLAS thread, and leaves Ctrl-C to its parent."""
    before = {name: os.environ[name] for name in _THREAD_COUNTS if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]) if sys.platform != "win32" else None
    try:
        yield
    finally:
        for name in _THREAD_COUNTS:
            del os.environ[name]
        os.environ.update(before)
        if mask is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def _defer_interrupt() -> Iterator[None]:
    """Ctrl-C inside an executor can leave a lock held or a process half started, so it waits for the block's end."""
    if threading.current_thread() is not threading.main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)


_worker_job: Job  # The job is set only in the processes that `run_in_processes` starts.


def _start_worker(jobs: Queue[Job]) -> None:
    global _worker_job
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # Standard output belongs to the report.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _worker_job = jobs.get()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(tasks: list[Task]) -> list[TaskOutcome]:
    return run_tasks(_worker_job, tasks)


# No executor makes these two facts public. The private members were checked with Python 3.11 and distributed 2026.11,
# and pyproject.toml keeps the latter below 2027. Without them a sweep has the same answers, but sends data more often.
def _count_workers(executor: Executor) -> int:
    return getattr(executor, "_max_workers", None) or os.cpu_count() or 1


def _find_dask_client(executor: Executor) -> Any | None:
    """Return the client whose `get_executor()` made it. If Dask was never imported, it has made none."""
    client = getattr(executor, "_client", None)
    return client if isinstance(client, getattr(sys.modules.get("distributed"), "Client", ())) else None
