"""Letting Ctrl-C through one long call into LAPACK or HiGHS, which cannot poll for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, TypeVar

from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array

Result = TypeVar("Result")

# A smaller matrix is decomposed within a fraction of a second.
_SLOW_FROM = 10**6
_POLL_SECONDS = 0.1


def interruptibly(decompose: Callable[..., Result], matrix: Array, **options: Any) -> Result:
    """Decompose a matrix, through `call_interruptibly` if it is large."""
    job = partial(decompose, matrix, **options)
    return job() if matrix.size < _SLOW_FROM else call_interruptibly(job)


def call_interruptibly(job: Callable[[], Result]) -> Result:
    """Run a job that releases the GIL on a thread, which an interrupt leaves to finish alone."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(job())
        except Exception as error:
            outcome.set_exception(error)

    # A daemon, so that it does not keep an interrupted program from exiting.
    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], _POLL_SECONDS).done:
        out_of_time()
    return outcome.result()
