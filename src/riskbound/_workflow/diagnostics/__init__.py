"""Warnings about a fit, and the figures of its report."""
