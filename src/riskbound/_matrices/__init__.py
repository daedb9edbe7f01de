"""Feature matrices behind one interface, and their rows in shards."""
