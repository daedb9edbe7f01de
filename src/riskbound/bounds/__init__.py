"""Upper limits on true risk, as functions of plain numbers."""

from riskbound.bounds._certificate import Certificate, certify
from riskbound.bounds._holdout import (
    balanced_error_bound,
    binomial_bound,
    mean_loss_bound,
    tolerance_bound,
)

__all__ = [
    "Certificate",
    "balanced_error_bound",
    "binomial_bound",
    "certify",
    "mean_loss_bound",
    "tolerance_bound",
]
