"""Which files a command may write."""

from pathlib import Path

from riskbound._runtime.errors import InputError
from riskbound._runtime.files import check_writable


def check_outputs(outputs: list[Path | None], inputs: list[Path | str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in filter(None, outputs):
        check_writable(path)
        if path.resolve() in taken and not path.is_char_device():
            raise InputError(
                f"Cannot write {path}: this command already reads or writes that file. "
                "Choose another name."
            )
        taken.add(path.resolve())
