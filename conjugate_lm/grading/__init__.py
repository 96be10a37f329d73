"""Other people's work: their functions, samplers and claimed posteriors."""
