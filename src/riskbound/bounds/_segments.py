"""Certificates for the segments of the rows, which hold together."""

from collections.abc import Mapping
from dataclasses import replace

from riskbound._runtime.errors import listing, warn
from riskbound._runtime.types import Array
from riskbound.bounds._certificate import Certificate, interval_certificate, share_certificate
from riskbound.bounds._holdout import flawless_rows
from riskbound.bounds._wording import percent


def segment_certificates(
    metric: str,
    parts: Mapping[str, Array],
    column: str | None,
    confidence: float,
    coverage: float | None = None,
) -> list[Certificate]:
    """From each segment's flags of mistakes; or with a `coverage`, from its residuals.

    A segment with too few rows for that quantile is left out, with a warning.
    """
    if coverage is None:
        found = {
            name: share_certificate(metric, flags, confidence, len(parts))
            for name, flags in parts.items()
        }
    else:
        delta = (1 - confidence) / len(parts)
        needed = flawless_rows(1 - coverage, delta)
        found = {
            name: interval_certificate(errors, 1 - delta, coverage)
            for name, errors in parts.items()
            if len(errors) >= needed
        }
        if small := [repr(name) for name in parts if name not in found]:
            subject = "the segment" if column is None else repr(column)
            warn(
                f"Too few rows for a bound where {subject} is {listing(small)}: "
                f"{percent(coverage)} coverage takes {needed:,} in each."
            )
    return [
        replace(each, confidence=float(confidence), column=column, segment=name)
        for name, each in found.items()
    ]
