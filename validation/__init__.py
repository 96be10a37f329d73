"""The suite that audits conjugate_lm, and its benchmarks. It is not installed."""
