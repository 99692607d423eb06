"""Choices made on held-out rows: C, the logit scale and thresholds. No estimator is seen here."""
