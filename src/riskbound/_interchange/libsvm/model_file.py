"""LIBSVM's model file: keyword lines, the line SV, then a support vector a line."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from riskbound._interchange.libsvm.model import (
    CLASSIFIERS,
    DENSITY_MARKS,
    KERNEL_TYPES,
    SVM_TYPES,
    LibsvmModel,
)
from riskbound._interchange.libsvm.text import (
    LARGEST_INTEGER,
    Line,
    exactly,
    format_rows,
    read_lines,
)
from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.files import PathLike, atomic_write
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features
from riskbound._tables.read.libsvm import parse_block
from riskbound._tables.read.streams import TextChunk
from riskbound._tables.table import stack_blocks
from riskbound._tables.wording import plural, quoted

_KERNEL_FIELDS = {
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_LISTS = ("rho", "label", "probA", "probB", "prob_density_marks", "nr_sv")
_KEYWORDS = ("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", *_LISTS)
_BLOCK_LINES = 1024


def write_model(model: LibsvmModel, path: PathLike) -> None:
    """Write every number so that it reads back unchanged."""
    header = [f"svm_type {model.svm_type}", f"kernel_type {model.kernel_type}"]
    for name in _KERNEL_FIELDS.get(model.kernel_type, ()):
        header.append(f"{name} {exactly([getattr(model, name)])}")
    header += [f"nr_class {len(model.coef) + 1}", f"total_sv {model.coef.shape[1]}"]
    for name in _LISTS:
        if (values := getattr(model, name)) is not None:
            header.append(f"{name} {exactly(values)}".rstrip())
    heads = (exactly(column.tolist()) for column in model.coef.T)
    number_format = "%d" if model.kernel_type == "precomputed" else "%r"
    with atomic_write(path) as scratch, scratch.open("w", newline="\n") as file:
        file.write("\n".join([*header, "SV\n"]))
        file.writelines(format_rows(heads, model.vectors, number_format))


def read_model(path: PathLike) -> LibsvmModel:
    """Read a model, refusing with its line anything that is missing or does not add up."""
    lines = read_lines(path)
    header = _Header(lines, path)
    fields = header.fields()
    rows = list(lines)
    total = header.integer("total_sv", 0)
    if len(rows) != total:
        raise header.line("total_sv").refusal(
            f"total_sv is {total:,}, but the file has {plural(len(rows), 'support vector')}"
        )
    coef, vectors = _support_vectors(rows, header.integer("nr_class", 1) - 1)
    if fields["kernel_type"] == "precomputed":
        _check_serial_numbers(rows, vectors)
    return LibsvmModel(vectors=vectors, coef=coef, **fields)


class _Header:
    """The keyword lines, which may come in any order."""

    def __init__(self, lines: Iterator[Line], path: PathLike) -> None:
        self._lines: dict[str, Line] = {}
        line = None
        for line in lines:
            keyword = line.text.split(None, 1)[0]
            if line.text == "SV":
                self._end = line
                return
            if keyword not in _KEYWORDS:
                raise line.refusal(f"{quoted(keyword)} is not a keyword of a LIBSVM model file")
            if self._lines.setdefault(keyword, line) is not line:
                raise line.refusal(f"{keyword} is given twice")
        if line is None:
            raise InputError(f"{path} is empty, so it is not a LIBSVM model file.")
        raise line.refusal("the model file ends here, before the line SV")

    def fields(self) -> dict[str, Any]:
        svm_type = self._choice("svm_type", SVM_TYPES)
        kernel_type = self._choice("kernel_type", KERNEL_TYPES)
        fields: dict[str, Any] = {"svm_type": svm_type, "kernel_type": kernel_type}
        for name in _KERNEL_FIELDS.get(kernel_type, ()):
            fields[name] = self.integer(name, 0) if name == "degree" else self._numbers(name, 1)[0]
        if fields.get("gamma", 0) < 0:
            raise self.line("gamma").refusal("gamma is negative")
        classes = self.integer("nr_class", 1)
        if svm_type not in CLASSIFIERS and classes != 2:
            raise self.line("nr_class").refusal(f"nr_class must be 2 for {svm_type}")
        pairs = classes * (classes - 1) // 2
        fields["rho"] = self._numbers("rho", pairs)
        optional = {"probA": pairs, "probB": pairs, "prob_density_marks": DENSITY_MARKS}
        fields |= {
            name: self._numbers(name, n) for name, n in optional.items() if name in self._lines
        }
        if (np.diff(fields.get("prob_density_marks", [])) < 0).any():
            raise self.line("prob_density_marks").refusal("the marks do not ascend")
        return fields | (self._classes(classes) if svm_type in CLASSIFIERS else {})

    def line(self, keyword: str) -> Line:
        if keyword not in self._lines:
            raise self._end.refusal(f"the support vectors begin, but {keyword} has not been given")
        return self._lines[keyword]

    def integer(self, keyword: str, least: int) -> int:
        return int(self._integers(keyword, 1, least)[0])

    def _classes(self, count: int) -> dict[str, Array]:
        label = self._integers("label", count, -LARGEST_INTEGER - 1)
        if len(np.unique(label)) < count:
            raise self.line("label").refusal("a label is given twice")
        sizes = self._integers("nr_sv", count, 0)
        if sizes.sum() != (total := self.integer("total_sv", 0)):
            raise self.line("nr_sv").refusal(
                f"nr_sv adds up to {sizes.sum()}, but total_sv is {total}"
            )
        return {"label": label, "nr_sv": sizes}

    def _choice(self, keyword: str, choices: Sequence[str]) -> str:
        line = self.line(keyword)
        if (word := " ".join(line.text.split()[1:])) not in choices:
            raise line.refusal(f"{keyword} is {quoted(word)}, not one of {listing(choices)}")
        return word

    def _numbers(self, keyword: str, count: int) -> Array:
        line = self.line(keyword)
        return np.array(line.numbers(line.text.split()[1:], count, keyword))

    def _integers(self, keyword: str, count: int, least: int) -> Array:
        line = self.line(keyword)
        return np.array(line.integers(line.text.split()[1:], count, keyword, least))


def _support_vectors(rows: list[Line], n_coefficients: int) -> tuple[Array, Features]:
    """Each row is its coefficients, then pairs as in a data file."""
    if not rows:
        return np.empty((n_coefficients, 0)), sparse.csr_array((0, 1))
    coef, parts = [], []
    for part in blocks(len(rows), _BLOCK_LINES):
        text, last = [], rows[part][0].number
        for row in rows[part]:
            words = row.text.split(None, n_coefficients)
            leading = [word for word in words[:n_coefficients] if ":" not in word]
            coef.append(row.numbers(leading, n_coefficients, "a support vector, before its pairs,"))
            # Blank lines are put back, so that a fault in the pairs is reported at the right line.
            text.append("\n" * (row.number - last) + "0 " + "".join(words[n_coefficients:]))
            last = row.number
        block = TextChunk("".join([*text, "\n"]).encode(), rows[part][0].number)
        parts.append(parse_block(block, rows[0].source).features)
    return np.ascontiguousarray(np.array(coef).T), stack_blocks(parts)


def _check_serial_numbers(rows: list[Line], vectors: Features) -> None:
    for row, start, end in zip(rows, vectors.indptr[:-1], vectors.indptr[1:], strict=True):
        serial = vectors.data[start] if end == start + 1 and vectors.indices[start] == 0 else 0
        if not (1 <= serial <= LARGEST_INTEGER and serial == int(serial)):
            raise row.refusal(
                "a precomputed kernel's vector must be 0:N, N being its serial number"
            )
