"""Optimisation methods, one to a file. A solver never sees an estimator."""
