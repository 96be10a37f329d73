"""Deterministic integration over a few unbounded coordinates, with an estimate of its error."""
