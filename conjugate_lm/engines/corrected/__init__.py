"""Models with a family: a normal approximation places points, and the exact density weights them.

The leading grouping is integrated level by level at each point. docs/mathematics.md has the steps.
"""
