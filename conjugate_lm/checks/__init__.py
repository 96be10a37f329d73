"""Our own results against the PyMC reference."""
