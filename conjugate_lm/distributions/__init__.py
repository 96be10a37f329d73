"""Student-t's, their mixtures and their transforms, as scipy's frozen distributions."""
