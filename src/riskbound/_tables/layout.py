"""What a model remembers of its training file, in order to read later files the same way."""

from dataclasses import dataclass

from riskbound._tables.state import require


@dataclass(frozen=True)
class Layout:
    """The training table's columns, in order, and the syntax that a small file may not show."""

    names: tuple[str, ...]
    target: str | None
    header: bool
    decimal: str = "."
    separator: str | None = None
    missing: tuple[str, ...] = ()
    # For sparse features: the index of the first, and their number if the format states one.
    first_index: int | None = None
    sparse_width: int | None = None
    # The encoding of a training file that was not Unicode.
    encoding: str | None = None

    def __post_init__(self) -> None:
        require(self.decimal in (".", ","), "the decimal mark")
        require(len(set(self.names)) == len(self.names), "the column names")
        require(self.first_index in (None, 0, 1), "the first feature index")
        require(self.sparse_width is None or self.sparse_width >= 0, "the number of features")

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns other than the target."""
        return tuple(name for name in self.names if name != self.target)
