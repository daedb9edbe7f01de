"""Choosing hyperparameters: folds, scores, the search without a grid, and PathSearchCV."""
