"""A formula and a frame in; a `Schema`, a `Design` and the reference grid out."""
