"""A model behind HTTP: `fastlr serve`."""
