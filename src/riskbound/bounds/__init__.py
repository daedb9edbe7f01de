"""Upper limits on true risk, as functions of plain numbers.

Each takes keyword arguments, states its assumptions and raises ValueError outside them. A bound
of 1 on an error is vacuous. Hold-out bounds are far tighter than those from the training rows,
which explain why regularisation helps.
"""

from riskbound.bounds._certificate import Certificate
from riskbound.bounds._certify import certify
from riskbound.bounds._complexity import (
    Estimate,
    ball_complexity,
    ball_complexity_estimate,
    finite_class_complexity,
    stump_complexity_estimate,
    vc_complexity,
)
from riskbound.bounds._compression import compression_bound
from riskbound.bounds._holdout import (
    balanced_error_bound,
    binomial_bound,
    mean_loss_bound,
    tolerance_bound,
)
from riskbound.bounds._margins import (
    boosting_margin_bound,
    gibbs_bound,
    margin_bound,
    normalised_margins,
    pac_bayes_bound,
)
from riskbound.bounds._sample_size import rows_needed
from riskbound.bounds._uniform import (
    finite_class_bound,
    rademacher_bound,
    regression_rademacher_bound,
    vc_bound,
)

__all__ = [
    "Certificate",
    "Estimate",
    "balanced_error_bound",
    "ball_complexity",
    "ball_complexity_estimate",
    "binomial_bound",
    "boosting_margin_bound",
    "certify",
    "compression_bound",
    "finite_class_bound",
    "finite_class_complexity",
    "gibbs_bound",
    "margin_bound",
    "mean_loss_bound",
    "normalised_margins",
    "pac_bayes_bound",
    "rademacher_bound",
    "regression_rademacher_bound",
    "rows_needed",
    "stump_complexity_estimate",
    "tolerance_bound",
    "vc_bound",
    "vc_complexity",
]
