"""Sufficient statistics, beliefs, frozen distributions and saved files."""
