"""The outer loops, one method a file. `fit.fit` is the way in, and `select` picks the method."""
