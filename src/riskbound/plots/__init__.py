"""Figures. Each draws on `ax`, or on a new pyplot figure, and returns the Axes."""

from riskbound.plots._curves import boosting_curve, learning_curve, norm_curve
from riskbound.plots._losses import surrogate_loss
from riskbound.plots._ridge import ridge_lines
from riskbound.plots._separators import rival_separators, shrinking_ball

__all__ = [
    "boosting_curve",
    "learning_curve",
    "norm_curve",
    "ridge_lines",
    "rival_separators",
    "shrinking_ball",
    "surrogate_loss",
]
