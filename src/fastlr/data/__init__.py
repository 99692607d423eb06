"""The training rows: a matrix, blocks of labelled rows, and designs that sum passes over them."""
