"""From a table to a saved, certified model: split, encode, search, fit, certify."""
