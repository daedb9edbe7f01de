"""One pool of threads for compiled loops and BLAS calls, which release the GIL.

Numba's own threading layers are avoided: one aborts on concurrent use, the other after a fork.
BLAS runs on one thread while a fit is under way, so that its spinning workers do not compete
with ours and a result does not depend on who else is fitting.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import OpenBLASController, ThreadpoolController

from riskbound._runtime.deadline import Cancelled, cancel_on

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def usable_cores() -> int:
    """Cores that this process may use, after affinity, container quota and OMP_NUM_THREADS."""
    cores = int(cpu_count())
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(asked)) if asked.isdigit() and int(asked) > 0 else cores


def thread_count() -> int:
    """Threads that the current work may use."""
    return _allowed.get() or usable_cores()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which must be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


class _Shared:
    """The process's pool, and the count of callers that hold BLAS to one thread."""

    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        """Threads and their locks do not survive a fork."""
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(4 * (os.cpu_count() or 1), "riskbound")
        self.holders = 0
        self.limit: Any = None

    def hold_blas(self) -> None:
        with self.lock:
            if self.holders == 0:
                self.limit = _blas().limit(limits=1)
                # Else only this thread could lift the limit, and another may be the last out.
                OpenBLASController.clear_controlling_thread()
            self.holders += 1

    def release_blas(self) -> None:
        with self.lock:
            self.holders = max(0, self.holders - 1)
            if self.holders == 0 and self.limit is not None:
                self.limit.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.start_afresh)


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Run the block on `n_jobs` threads; None inherits, and -1 is all cores, -2 all but one."""
    count = thread_count() if n_jobs is None else n_jobs
    if count < 0:
        count = max(1, usable_cores() + 1 + count)
    token = _allowed.set(min(count, _allowed.get() or count))
    _shared.hold_blas()
    try:
        yield
    finally:
        _shared.release_blas()
        _allowed.reset(token)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to the items on the allowed threads, and return the results in order.

    The caller works too, and threads take the next item as they come free. Nested calls share
    out the remaining threads. An error, or Ctrl-C, cancels the other threads and is raised here.
    """
    tasks = list(items)
    allowed = thread_count()
    workers = min(allowed, len(tasks))
    if workers <= 1:
        return [function(task) for task in tasks]

    results: list[Any] = [None] * len(tasks)
    queue = iter(range(len(tasks)))
    failed = threading.Event()
    errors: list[BaseException] = []

    def work() -> None:
        _allowed.set(allowed // workers)
        cancel_on(failed)
        try:
            for index in queue:
                if failed.is_set():
                    return
                results[index] = function(tasks[index])
        except BaseException as error:
            errors.append(error)
            failed.set()

    helpers = [_shared.pool.submit(copy_context().run, work) for _ in range(workers - 1)]
    try:
        copy_context().run(work)
        for helper in helpers:
            # A helper that has not started is not needed, and waiting for it could deadlock.
            if not helper.cancel():
                helper.result()
    except BaseException:
        failed.set()
        raise
    if errors:
        raise next((error for error in errors if not isinstance(error, Cancelled)), errors[0])
    return results


def start_helper(function: Callable[..., None], *arguments: Any) -> Future[None]:
    """Run a function on the pool. Nobody waits for it, so it must soon end by itself."""
    return _shared.pool.submit(function, *arguments)


def blocks(length: int, size: int) -> list[slice]:
    """Cut range(length) into nearly equal slices of at most `size`, whatever the thread count."""
    count = max(1, -(-length // size))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
