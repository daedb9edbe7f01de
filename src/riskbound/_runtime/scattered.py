"""Values that stay on a cluster's workers, and calls that go to them.

Dask recomputes what a dead worker held if it knows how. It cannot for values that the client sent,
so each value here comes with a way to place it again, and a call that lost its input is repeated.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit
from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import use_threads

# Puts a value on a worker, preferably the one named, and returns its future.
Placer: TypeAlias = Callable[[str], Any]

_MOST_ATTEMPTS = 4
_POLL_SECONDS = 0.5
# Time for a nanny, or a person, to bring a worker back when none is left.
_NO_WORKER_SECONDS = 30


class Call(NamedTuple):
    """A function, and the positions of the values that are its arguments."""

    function: Callable[..., Any]
    values: Sequence[int]


@dataclass(frozen=True)
class _Task:
    """Hides a function's arguments from Dask, and carries the deadline along."""

    function: Callable[..., Any]
    seconds: float

    def __call__(self, *values: Any) -> Any:
        with use_threads(1), time_limit(self.seconds):
            return self.function(*values)


def sending(client: Any, load: Callable[[], Any]) -> Placer:
    """Place a value that only the client can get."""
    return lambda worker: client.scatter([load()], workers=[worker], hash=False, timeout=2)[0]


class ScatteredData:
    """A list of values held by Dask workers, each of which can be placed again if it is lost.

    There is one value for each placer. They are spread over the workers at first use, unless
    `placed` gives their futures.
    """

    def __init__(self, client: Any, placers: Sequence[Placer], placed: Sequence[Any] = ()) -> None:
        self.client = client
        self._placers = placers
        self._futures: list[Any] = list(placed) or [None] * len(placers)
        self._holders: list[str] = [""] * len(placers)

    def __len__(self) -> int:
        return len(self._placers)

    def derive(self, function: Callable[[Any], Any]) -> "ScatteredData":
        """The function's result for each value, made and kept where that value is."""

        def placer(index: int) -> Placer:
            return lambda worker: self._submit(Call(function, [index]))

        return ScatteredData(self.client, [placer(index) for index in range(len(self))])

    def run(self, plan: Callable[[dict[str, list[int]]], Sequence[Call]]) -> list[Any]:
        """Make the calls that `plan` draws up from each worker's values; return their results.

        If a worker is lost, all of them are made again, so they must be safe to repeat.
        """
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        for attempt in range(_MOST_ATTEMPTS):
            try:
                futures = [self._submit(call) for call in plan(self._locate())]
                self._wait(futures)
                return list(self.client.gather(futures))
            except (CancelledError, KilledWorker, CommClosedError, TimeoutError) as error:
                cause = error
                time.sleep(attempt * _POLL_SECONDS)
        raise InputError(
            f"The cluster lost its data or its workers {_MOST_ATTEMPTS} times running ({cause}). "
            "The workers may be short of memory; their logs will say."
        ) from cause

    def _locate(self) -> dict[str, list[int]]:
        """Place whatever is missing, and find out where everything is."""
        futures = [self._future(index) for index in range(len(self))]
        self._wait(futures)
        holders, by_worker = self.client.who_has(futures), defaultdict(list)
        for index, future in enumerate(futures):
            if future.status == "error":
                future.result()
            if not (workers := holders.get(future.key)):
                raise CancelledError("a partition was lost")
            # Of several copies, the one in use has the solver's state.
            if self._holders[index] not in workers:
                self._holders[index] = min(workers)
            by_worker[self._holders[index]].append(index)
        return dict(by_worker)

    def _future(self, index: int) -> Any:
        future = self._futures[index]
        if future is None or future.status in ("cancelled", "lost") or _killed(future):
            workers = self._workers()
            self._holders[index] = workers[index % len(workers)]
            self._futures[index] = self._placers[index](self._holders[index])
        return self._futures[index]

    def _submit(self, call: Call) -> Any:
        import dask

        values = [self._future(index) for index in call.values]
        # A wide model's coefficients are rightly larger than Dask expects a task to be.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.client.submit(
                _Task(call.function, seconds_left()),
                *values,
                pure=False,
                workers=[self._holders[call.values[0]]],
                allow_other_workers=True,
            )

    def _wait(self, futures: list[Any]) -> None:
        from distributed import wait

        while not all(future.done() for future in futures):
            out_of_time()
            with self.client.as_current(), suppress(TimeoutError):
                wait(futures, _POLL_SECONDS)
                return
            self._workers()

    def _workers(self) -> list[str]:
        """The workers' addresses, of which there is at least one."""
        give_up = time.monotonic() + _NO_WORKER_SECONDS
        while self.client.status == "running":
            if workers := sorted(self.client.nthreads()):
                return workers
            if time.monotonic() > give_up:
                raise InputError(
                    f"The cluster has had no workers for {_NO_WORKER_SECONDS} seconds. "
                    "Start some with `dask worker`, and fit again."
                )
            time.sleep(_POLL_SECONDS)
        raise InputError("The connection to the Dask scheduler was lost.")


def _killed(future: Any) -> bool:
    from distributed import KilledWorker

    return bool(future.status == "error" and isinstance(future.exception(), KilledWorker))
