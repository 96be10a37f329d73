"""Models with no hyperparameters, whose posterior is one belief."""
