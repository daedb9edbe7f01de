"""What every source of rows offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from riskbound._estimators.linear.partitioned import DatasetStats
from riskbound._matrices.partitions import StreamedPartitions
from riskbound._tables.encode.base import CellWarnings
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import Fingerprint
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData


@dataclass(frozen=True)
class PartitionedRows:
    """Every training row, encoded as in a Dataset."""

    partitions: StreamedPartitions
    stats: DatasetStats


class Source(ABC):
    """A table, split and encoded. Nothing in `prepared` or `rows` comes from a held-out row."""

    #: The training rows or, if they are not all in memory, a sample of them.
    prepared: PreparedData
    rows: PartitionedRows
    #: The rows to certify on, which can be read once. None if there will be no certificate.
    held_out: Iterable[Table] | None
    #: The trouble with the training rows' cells that is yet to be told.
    untold: CellWarnings

    @abstractmethod
    def __init__(self, data: Any, options: FitOptions, scratch: ExitStack) -> None:
        """Read any --test file too, so that a fault in it costs no fit. `scratch` closes files."""

    @abstractmethod
    def fingerprints(self) -> tuple[Fingerprint, Fingerprint | None]:
        """Of the training rows, and of their subjects if they have any."""

    def __len__(self) -> int:
        """The number of training rows."""
        return self.rows.stats.rows
