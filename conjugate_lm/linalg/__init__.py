"""Triangular factors, rank, block elimination, and one pass over the rows."""
