"""`riskbound export`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from riskbound._cli.options import ModelFile
from riskbound._cli.outputs import check_outputs
from riskbound._cli.terminal import say
from riskbound._runtime.errors import InputError
from riskbound._runtime.files import FileKind, atomic_write, starts_with

# A spec buffer whose first field is the version, and whose next is a name, a graph or the like.
_ONNX = FileKind(
    "an ONNX model", starts_with(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a]"), (".onnx",)
)


def command(
    model: ModelFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    to: Annotated[str, typer.Option(metavar="onnx", help="The format.")] = "onnx",
) -> None:
    """Write a model, with its encoding of the columns, for use without Python."""
    if to.lower() != "onnx":
        raise InputError(f"Cannot export to {to!r}. The only format is onnx.")
    if find_spec("onnx") is None:
        raise InputError('Exporting needs the onnx extra: pip install "riskbound[onnx]"')
    from riskbound._workflow.model import model_file
    from riskbound._workflow.model.export import to_onnx

    check_outputs([(out, _ONNX)], [model])
    graph = to_onnx(model_file.read(model))
    with atomic_write(out) as scratch:
        scratch.write_bytes(graph)
    say(f"Wrote {out}")
