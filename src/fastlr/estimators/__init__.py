"""The scikit-learn classes: they validate, encode labels, fit, and hold a predictor."""
