"""fastlr side by side with its peers: `python -m race --help`."""
