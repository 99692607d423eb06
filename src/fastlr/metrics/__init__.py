"""How good predictions are: for `validation_`, cross-validation and `fastlr eval` alike."""
