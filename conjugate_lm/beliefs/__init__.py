"""Sufficient statistics, and the two conjugate beliefs that absorb them."""
