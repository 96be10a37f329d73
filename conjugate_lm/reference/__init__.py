"""PyMC models written from the definition of the model, sharing no code with the rest."""
