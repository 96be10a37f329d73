"""Models on data frames: fitting, criticism, comparison and averaging."""
