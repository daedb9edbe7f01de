"""`fit --stream`: preparing a table that is read in batches and never held whole."""
