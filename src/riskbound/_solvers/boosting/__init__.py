"""The exact search for stumps, and the two ways of combining them."""
