"""The asv suite, and the data and timed calls that it shares with the race."""
