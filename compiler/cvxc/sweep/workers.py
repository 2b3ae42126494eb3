"""Ways to run a plan's solves. Each sends the data to a worker once, and yields outcomes as they finish."""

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
from contextlib import contextmanager
from multiprocessing.queues import Queue
from queue import SimpleQueue
from typing import Any, TypeAlias

from cvxc.base.diagnostics import CvxError
from cvxc.base.extras import needing_extra
from cvxc.conic.solve import Status
from cvxc.sweep.outcome import Outcome, attempt, attempts
from cvxc.sweep.plan import Plan, Task

Finished: TypeAlias = Generator[tuple[Task, Outcome], None, None]

_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CONNECT_SECONDS = 10


def on_executor(plan: Plan, executor: Executor | None) -> Finished:
    tasks = plan.tasks()
    if executor is None:
        return ((task, attempt(plan, task)) for task in tasks)
    if not isinstance(executor, Executor):
        offer = "; pass `client.get_executor()`" if hasattr(executor, "get_executor") else ""
        raise TypeError(f"`executor` is a concurrent.futures.Executor, not {type(executor).__name__}{offer}")
    if type(executor).__module__.startswith("distributed."):
        return _on_dask(plan, executor)
    if isinstance(executor, futures.ThreadPoolExecutor):
        return _finished(lambda batch: executor.submit(attempts, plan, batch), [[task] for task in tasks])
    # An executor cannot be asked to keep anything, so each worker gets the data with its whole share of the solves.
    count = min(len(tasks), getattr(executor, "_max_workers", None) or os.cpu_count() or 1)
    return _finished(
        lambda batch: executor.submit(attempts, plan, batch), [tasks[start::count] for start in range(count)]
    )


def _finished(
    submit: Callable[[list[Task]], Future[list[Outcome]]], batches: Sequence[list[Task]], *, cancel: bool = True
) -> Finished:
    pending: dict[Future[list[Outcome]], list[Task]] = {}
    done: SimpleQueue[Future[list[Outcome]]] = SimpleQueue()  # `as_completed` takes locks that Ctrl-C can leave held
    try:
        for batch in batches:
            with _interrupt_deferred():
                pending[future := submit(batch)] = batch
                future.add_done_callback(done.put)
        while pending:
            batch = pending.pop(future := done.get())
            if type(future.exception()).__name__ == "KilledWorker":  # Dask has tried it on several workers
                trouble = "each worker that tried it died"
                yield from ((task, Outcome(Status.FAILED, trouble, error=trouble)) for task in batch)
            else:
                yield from zip(batch, future.result(), strict=True)
    except futures.BrokenExecutor:
        raise CvxError("a worker died, so the sweep stopped", help="if memory ran out, use fewer workers") from None
    except futures.CancelledError:
        raise CvxError("the executor cancelled the sweep's solves, or lost its cluster") from None
    finally:
        for future in pending if cancel else ():
            future.cancel()


def _on_dask(plan: Plan, executor: Any) -> Finished:
    # As a task's result the data can be made again when a worker dies; scattered data would be lost with it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = executor._client.submit(pickle.loads, pickle.dumps(plan), key=f"cvxc-data-{uuid.uuid4().hex}")
    try:
        yield from _finished(lambda batch: executor.submit(attempts, shared, batch), [[task] for task in plan.tasks()])
    finally:
        shared.release()


def on_cluster(plan: Plan, address: str, notify: Callable[[str], None]) -> Finished:
    with needing_extra("cluster", "--scheduler"):
        from distributed import Client
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CvxError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            notify("the cluster has no workers yet, so the sweep waits for one")
        try:
            yield from _on_dask(plan, client.get_executor(pure=False))
        except (ImportError, AttributeError, RuntimeError, pickle.UnpicklingError) as error:
            offer = "the scheduler and every worker need the same version of cvxc as this machine"
            raise CvxError(f"the cluster could not run the sweep: {error}", help=offer) from None


def in_processes(plan: Plan, count: int) -> Finished:
    tasks, context = plan.tasks(), multiprocessing.get_context("spawn")
    count, others = min(count, len(tasks)), set(multiprocessing.active_children())
    plans: Queue[Plan] = context.Queue()  # as an argument, the data would make each start wait for the one before
    plans.cancel_join_thread()
    pool = futures.ProcessPoolExecutor(count, context, _start_worker, (plans,))

    def submit(batch: list[Task]) -> Future[list[Outcome]]:
        with _for_children():  # the pool starts its processes as work arrives
            return pool.submit(_attempts_in_worker, batch)

    try:
        with _interrupt_deferred():
            for _ in range(count):
                plans.put(plan)
        # The pool cancels its own futures: doing it here too would race with it when a worker dies.
        yield from _finished(submit, [[task] for task in tasks], cancel=False)
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()  # after Ctrl-C, `shutdown` alone would wait for the solves under way
        pool.shutdown(cancel_futures=True)
        plans.close()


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
def _interrupt_deferred() -> Iterator[None]:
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


_worker_plan: Plan  # set only in the processes that `in_processes` starts


def _start_worker(plans: Queue[Plan]) -> None:
    global _worker_plan
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # standard output belongs to the report
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _worker_plan = plans.get()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _attempts_in_worker(tasks: list[Task]) -> list[Outcome]:
    return attempts(_worker_plan, tasks)
