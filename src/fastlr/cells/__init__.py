"""Single cells and column names: the one grammar of numbers, dates and missing values."""
