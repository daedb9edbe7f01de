"""From a `Table` to features and targets: one kind of column a file."""
