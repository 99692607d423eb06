"""Peers that need a process of their own: adelie, which needs NumPy 1, and R's glmnet.

FASTLR_ADELIE names a Python that has adelie, and FASTLR_RSCRIPT an Rscript that has glmnet. Each is
handed its data by columns, as it prefers, and times the fit alone, after a warm-up.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import cpu_count
from scipy import sparse

from asv_benchmarks.objective import Fit

# Seconds allowed for starting the process and passing the data.
OVERHEAD = 15


def _fit(variable, script, work, tol):
    X, y, C, l1_ratio, _ = work
    Cs = np.atleast_1d(C)
    arrays = {"y": y, "lambdas": 1 / (Cs * len(y))}
    if sparse.issparse(X):
        X = X.tocsc()
        arrays |= {"values": X.data, "indices": X.indices, "indptr": X.indptr}
    else:
        arrays["values"] = X.ravel("F")
    with TemporaryDirectory() as folder:
        for name, array in arrays.items():
            np.asarray(array, np.float64).tofile(Path(folder, name))
        arguments = Path(__file__).with_name(script), X.shape[1], l1_ratio, tol, cpu_count()
        if subprocess.call([os.environ[variable], *map(str, arguments)], cwd=folder):
            raise ValueError(f"{script} failed")
        out = np.fromfile(Path(folder, "out"))
    found = out[1:].reshape(-1, X.shape[1] + 1)
    found = found[np.minimum(np.arange(len(Cs)), len(found) - 1)]  # a path may end early
    return Fit(found[:, :-1], found[:, -1], seconds=out[0])


def adelie(work, tol):
    return _fit("FASTLR_ADELIE", "run_adelie.py", work, tol)


def glmnet(work, tol):
    return _fit("FASTLR_RSCRIPT", "run_glmnet.R", work, tol)
