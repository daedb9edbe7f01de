"""The kinds of model that `fit` can train, one a file."""
