"""Plots, the worked derivation and the HTML report."""
