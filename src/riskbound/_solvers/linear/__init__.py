"""Solvers for linear models. `solve.solve` chooses among them; `fit.fit_linear` takes raw X."""
