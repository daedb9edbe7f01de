"""Least squares with a ridge penalty. `solver.RidgeSolver` picks the route from the shape."""
