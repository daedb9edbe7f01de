"""Gradient-boosted trees with scikit-learn's interface."""
