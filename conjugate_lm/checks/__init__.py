"""Checks of closed forms against PyMC."""
