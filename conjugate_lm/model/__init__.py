"""The interfaces. A model is a list of terms, a likelihood and a prior, over a schema's columns.

An engine turns it into a solution, and everything after that sees only the solution.
"""
