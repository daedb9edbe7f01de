"""Scratch files and folders that are removed even if the process is terminated."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

# These end a process without unwinding it. Windows has only the first.
_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)
]
_in_use: set[Path] = set()
if hasattr(os, "register_at_fork"):
    # A forked child that is terminated must not remove its parent's files.
    os.register_at_fork(after_in_child=_in_use.clear)


@contextmanager
def removed_afterwards(path: Path) -> Iterator[Path]:
    """Remove `path` when the block ends. Signals that the program handles are left to it."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, _terminate)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        _in_use.add(path)
        stack.callback(_in_use.discard, path)
        stack.callback(_remove, path)
        yield path


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder under TMPDIR, for the length of the block."""
    with removed_afterwards(Path(tempfile.mkdtemp(prefix="riskbound-"))) as folder:
        yield folder


def _terminate(number: int, frame: object) -> None:
    """Clean up and die of the signal. An exception could be swallowed by a callback from C."""
    for path in list(_in_use):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
