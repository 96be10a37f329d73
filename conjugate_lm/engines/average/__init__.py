"""The average over every subset of a formula's terms."""
