"""Least squares with penalised effects, for many values of the hyperparameters at once.

The unknowns come in three blocks, eliminated in this order: the *leading* grouping, level by
level; the effects of any *crossed* groupings; and the *dense* columns, the response last.
docs/mathematics.md derives the formulas.
"""
