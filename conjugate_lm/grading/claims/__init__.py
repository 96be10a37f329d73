"""Claimed posteriors and conditionals, against the density of a PyMC model."""
