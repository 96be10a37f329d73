"""The checks behind `diagnose`, and what they share."""
