"""From a user's file or frame to features: readers settle syntax, the encoder settles types."""
