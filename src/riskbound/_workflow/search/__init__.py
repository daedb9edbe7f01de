"""Choosing, fitting and calibrating a model within the training rows."""
