"""From a file or a frame to a `Table`: the formats, the header, and the syntax of cells."""
