"""Time limits and cancellation. Both follow the work onto the thread pool."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_cancellations: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancellations", default=())


class Cancelled(BaseException):
    """Unwinds a worker whose result is no longer wanted."""


@contextmanager
def _ending_at(end: float) -> Iterator[None]:
    token = _deadline.set(end)
    try:
        yield
    finally:
        _deadline.reset(token)


def time_limit(seconds: float | None) -> AbstractContextManager[None]:
    """Make `out_of_time` true after `seconds`, or sooner if an enclosing limit ends first."""
    end = math.inf if seconds is None else time.monotonic() + seconds
    return _ending_at(min(end, _deadline.get()))


def without_time_limit() -> AbstractContextManager[None]:
    """Let a short step finish whatever the enclosing limit."""
    return _ending_at(math.inf)


def seconds_left() -> float:
    """Time until the nearest limit; infinite if there is none."""
    return _deadline.get() - time.monotonic()


def out_of_time() -> bool:
    """Poll this in every outer loop: it is also how Ctrl-C reaches worker threads."""
    for event in _cancellations.get():
        if event.is_set():
            raise Cancelled
    return time.monotonic() >= _deadline.get()


def cancel_on(event: threading.Event) -> None:
    """Make `out_of_time` raise in the current context once `event` is set."""
    _cancellations.set((*_cancellations.get(), event))
