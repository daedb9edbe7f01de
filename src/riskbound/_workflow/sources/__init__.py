"""From a table to training rows and held-out rows, in memory or streamed."""
