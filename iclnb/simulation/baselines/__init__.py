"""Predictors that need no training, in NumPy float64."""
