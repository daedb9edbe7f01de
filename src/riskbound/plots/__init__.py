"""Figures. Each draws on `ax`, or on a new pyplot figure, and returns the Axes."""

from riskbound.plots._curves import boosting_curve, learning_curve, norm_curve
from riskbound.plots._losses import surrogate_loss

__all__ = ["boosting_curve", "learning_curve", "norm_curve", "surrogate_loss"]
