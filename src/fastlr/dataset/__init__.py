"""A file's columns as a model's features, labels and weights, whichever front end reads it."""
