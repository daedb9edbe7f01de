"""Kernel ridge on the Laplace kernel with a learnt metric, within a budget of work."""
