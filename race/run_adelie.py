"""Run by outside.py, in the folder of the data: writes the seconds, then a row for each lambda."""

import sys
from pathlib import Path
from time import perf_counter

import adelie
import numpy as np
from scipy import sparse

n_columns, l1_ratio, tol, cores = map(float, sys.argv[1:])
y, lambdas, values = map(np.fromfile, ("y", "lambdas", "values"))
shape = len(y), int(n_columns)
if Path("indices").exists():
    places = (np.fromfile(name).astype(np.int32) for name in ("indices", "indptr"))
    X, wrap = sparse.csc_matrix((values, *places), shape), adelie.matrix.sparse
else:
    X, wrap = values.reshape(shape, order="F"), adelie.matrix.dense


def fit(lambdas, n_threads):
    start = perf_counter()
    state = adelie.grpnet(
        wrap(X, n_threads=n_threads),
        adelie.glm.binomial(y),
        lmda_path=lambdas,
        alpha=l1_ratio,
        early_exit=False,
        tol=tol,
        irls_tol=tol,
        n_threads=n_threads,
        progress_bar=False,
    )
    return perf_counter() - start, state


fit(100 * lambdas[:1], 1)
# Its threads do not always pay, so it has the better of one and all.
seconds, state = min((fit(lambdas, count) for count in {1, int(cores)}), key=lambda run: run[0])
np.append(seconds, np.c_[state.betas.toarray(), state.intercepts]).tofile("out")
