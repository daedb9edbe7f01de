"""The connection to a Dask cluster. Dask is imported only when one is asked for."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any

from riskbound._runtime.errors import InputError
from riskbound._runtime.progress import announce
from riskbound._runtime.scratch import scratch_folder
from riskbound._runtime.threads import thread_count
from riskbound._runtime.version import __version__

LOCAL = "local"

_LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")
_CONNECT_SECONDS = 5
_FIRST_WORKER_SECONDS = 15

_client: ContextVar[Any] = ContextVar("client", default=None)


def current_client() -> Any:
    """The client of the enclosing `connected` block, or None."""
    return _client.get()


def default_client() -> Any:
    """The client that Dask itself would compute with, or None."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


@contextmanager
def connected(scheduler: Any, option: str = "--scheduler") -> Iterator[None]:
    """Run the block with a cluster: "local", an address or a Client. None changes nothing.

    Whatever is started or opened here is closed here.
    """
    if scheduler is None:
        yield
        return
    with ExitStack() as stack:
        client = _open(scheduler, option, stack)
        check_workers(client)
        stack.callback(_client.reset, _client.set(client))
        yield


def _open(scheduler: Any, option: str, stack: ExitStack) -> Any:
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise InputError(
            f"{option} needs Dask, which is not installed: pip install 'riskbound[dask]'"
        ) from error
    if isinstance(scheduler, distributed.Client):
        return scheduler
    if not isinstance(scheduler, str) or not (scheduler == LOCAL or _ADDRESS.fullmatch(scheduler)):
        raise InputError(
            f"{option} must be {LOCAL} or an address such as tcp://host:8786; got {scheduler!r}."
        )
    if scheduler == LOCAL:
        announce("Starting the workers")
        folder = str(stack.enter_context(scratch_folder()))
        cluster = stack.enter_context(local_cluster(thread_count(), folder))
        # Entering a Client itself would make it the default for the caller's own Dask work.
        return stack.enter_context(closing(distributed.Client(cluster, set_as_default=False)))
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answered at {scheduler} within {_CONNECT_SECONDS} seconds. Check "
            f"the address, start one with `dask scheduler`, or use {option} {LOCAL}."
        ) from error
    return stack.enter_context(closing(client))


@contextmanager
def local_cluster(workers: int, folder: str) -> Iterator[Any]:
    """Worker processes that listen on loopback only, and keep their files in `folder`."""
    import dask
    from distributed import LocalCluster

    with ExitStack() as stack:
        # Dask sets OMP_NUM_THREADS=1 and the like here, which would slow the caller's later work.
        for name in dask.config.get("distributed.nanny.pre-spawn-environ"):
            stack.callback(_restore, name, os.environ.get(name))
        with dask.config.set({"temporary-directory": folder}):
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
                local_directory=folder,
                silence_logs=logging.CRITICAL,
            )
        yield stack.enter_context(cluster)


def _restore(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def check_workers(client: Any) -> None:
    """Refuse a cluster that has no workers, or whose workers would run other code than ours."""
    if client.status != "running":
        raise InputError(f"The Dask client is {client.status}. Connect a new one.")
    try:
        client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
    except TimeoutError as error:
        address = client.scheduler.address
        raise InputError(
            f"The scheduler at {address} has no workers. Start some with `dask worker {address}`."
        ) from error
    ours = _version()
    for worker, answer in client.run(_version, on_error="return").items():
        # A worker that is just leaving says nothing about the others.
        if answer != ours and not isinstance(answer, OSError):
            found = f"has {answer}" if isinstance(answer, str) else f"says: {answer}"
            raise InputError(f"Every worker needs riskbound {ours}, but {worker} {found}.")


def _version() -> str:
    return __version__
