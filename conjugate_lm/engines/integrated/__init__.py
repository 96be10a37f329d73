"""Models that are conjugate given their hyperparameters, which are integrated out."""
