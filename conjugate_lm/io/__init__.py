"""Saved files, and the export to ArviZ."""
