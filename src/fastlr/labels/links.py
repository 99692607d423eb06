"""Logits to probabilities. Each takes C-ordered float64 rows × lanes."""

import numpy as np

from fastlr.kernels import core


def sigmoid(logits: np.ndarray, complement: bool = False) -> np.ndarray:
    """With `complement`, one lane gives two columns: the no and the yes."""
    out = np.empty((len(logits), logits.shape[1] + complement))
    core.sigmoid(logits, out)
    return out


def softmax(logits: np.ndarray) -> np.ndarray:
    out = np.empty(logits.shape)
    core.softmax(logits, out)
    return out


def log_sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.minimum(logits, 0) - np.log1p(np.exp(-abs(logits)))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
