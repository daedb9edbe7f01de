"""The ways of reading a table, and the choice among them."""

from contextlib import ExitStack
from typing import Any

from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.memory import MemorySource
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.stream.source import StreamSource

SOURCES: dict[str, type[Source]] = {"memory": MemorySource, "stream": StreamSource}


def open_source(data: Any, options: FitOptions, scratch: ExitStack) -> Source:
    return SOURCES["stream" if options.stream else "memory"](data, options, scratch)
