"""A contender's own process: its imports, thread pools and peak memory are nobody else's."""

import ctypes
import gc
import multiprocessing
import os
import pickle
import re
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.data import Data, Dataset
from benchmarks.tasks import OURS, Setting, Task

# Enough rows for a peer to load its code and start its threads.
_WARM_UP_ROWS = 400

# Forking from a server that has only imported these saves a second for each process.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["benchmarks.worker", "sklearn.model_selection", "sklearn.svm"])


class Failed(Exception):
    """The contender raised an error, or its process died."""


@dataclass(frozen=True)
class Run:
    """One timed call. Memory is in bytes, and None where the system does not tell."""

    seconds: float
    added_memory: int | None
    process_memory: int | None
    answer: Any
    claims: dict[str, Any]


class Worker:
    """Runs settings of one contender on its `job`, starting afresh after a cut-off."""

    def __init__(self, task: Task, dataset: Dataset, factor: float) -> None:
        self.job = (task, dataset, factor)
        self._process: Any = None

    def run(self, setting: Setting, limit: float | None = None) -> Run | None:
        """Time one call, or return None if it takes more than `limit` seconds."""
        if self._process is None:
            self._pipe, far_end = _CONTEXT.Pipe()
            self._process = _CONTEXT.Process(target=_serve, args=(far_end,))
            self._process.start()
            far_end.close()
        self._pipe.send((self.job, setting))
        self._receive()  # The clock has started.
        if not self._pipe.poll(limit):
            self.close()
            return None
        self._receive()  # The clock has stopped.
        return self._receive()

    def _receive(self) -> Any:
        try:
            message = self._pipe.recv()
        except EOFError:
            message = Failed("its process died")
        if isinstance(message, Failed):
            self.close()
            raise message
        return message

    def close(self) -> None:
        if self._process is not None:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    # joblib's tracker removes its temporary files, then leaves by itself.
                    if "resource_tracker" not in " ".join(child.cmdline()):
                        child.kill()
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(pipe: Connection) -> None:
    current = last_job = None
    try:
        while True:
            job, setting = pipe.recv()
            task, dataset, factor = job
            # A task does not compare equal to its copy, but pickles alike.
            if (stamp := pickle.dumps(job)) != last_job:
                current, last_job = None, stamp
            if fresh := setting != current:
                if current is None or current.form != setting.form:
                    data = dataset.load(factor).stored_as(setting.form)
                call = task.start(setting, data)
                if setting.contender != OURS:
                    _warm_up_peer(task, setting, data)
                elif current is None:
                    call()  # At full size, because which loops it compiles depends on the shape.
                current = setting
            pipe.send(_measure(call, pipe, task, data, fresh))
    except EOFError:
        return
    except Exception as error:
        traceback.print_exc()
        pipe.send(Failed(f"{type(error).__name__}: {str(error).strip()[:200]}"))


def _warm_up_peer(task: Task, setting: Setting, data: Data) -> None:
    # Peers warn at every loose tolerance, also from joblib's processes.
    os.environ["PYTHONWARNINGS"] = "ignore"
    warnings.simplefilter("ignore")
    few = np.random.default_rng(0).permutation(len(data.y))[:_WARM_UP_ROWS]
    task.for_warming_up().start(setting, data.take(few))()


def _measure(call: Callable[[], Any], pipe: Connection, task: Task, data: Data, first: bool) -> Run:
    before = _reset_peak() if first else None
    pipe.send(None)
    start = time.perf_counter()
    model = call()
    seconds = time.perf_counter() - start - getattr(model, "conversion_seconds_", 0)
    pipe.send(None)
    if before is None:
        added = peak = None
    else:
        peak = _status_bytes("VmHWM")
        added = max(0, peak - before)
    fitted = getattr(model, "best_estimator_", model)
    names = ("objective_", "duality_gap_", "support_")
    claims = {name: getattr(fitted, name) for name in names if hasattr(fitted, name)}
    return Run(seconds, added, peak, task.answer(model, data) if first else None, claims)


def _reset_peak() -> int | None:
    """Restart Linux's record of peak memory, and return the memory now in use."""
    gc.collect()
    try:
        # Memory freed by the warm-up would otherwise be used again without being counted.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except (AttributeError, OSError):
        return None
    return _status_bytes("VmRSS")


def _status_bytes(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
