"""The estimators' algorithms: arrays in, a named result out."""
