"""Hyperparameter search, sensitivity analysis and the prediction of settings."""
