"""Numerical solvers: arrays or statistics in, a named result out."""
