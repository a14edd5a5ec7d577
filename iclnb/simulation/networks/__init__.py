"""A user's torch module, trained by gradient descent: the work behind `ModuleLearner`."""
