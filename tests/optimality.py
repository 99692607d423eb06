"""Dense NumPy checks of a fit that share nothing with the product's solvers."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from fastlr import LogisticRegression
from fastlr.support.threads import serial_blas


@dataclass
class Reference:
    """The stated objective. Coefficients are (columns + 1) × lanes, with the intercepts last."""

    X: np.ndarray
    y: np.ndarray  # 0/1, a 0/1 matrix, or the numbers of three or more classes
    C: float = 1.0
    l1_ratio: float = 0.0
    sample_weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    penalty_factor: np.ndarray | None = None
    bounds: tuple | None = None
    fit_intercept: bool = True

    def __post_init__(self):
        X = np.asarray(self.X.toarray() if sparse.issparse(self.X) else self.X, np.float64)
        n, d = X.shape
        self.softmax = self.y.ndim == 1 and self.y.max() > 1
        self.Y = np.eye(self.y.max() + 1)[self.y] if self.softmax else self.y.reshape(n, -1) * 1.0
        weights = np.ones(n) if self.sample_weight is None else self.sample_weight
        self.cost = (weights * (1 if np.isinf(self.C) else self.C))[:, None]
        # The intercept absorbs the medians; without them margins would be mostly rounding.
        self.centre = np.median(X, axis=0) * self.fit_intercept
        self.A = np.column_stack([X - self.centre, np.full(n, float(self.fit_intercept))])
        self.shift = 0 if self.offset is None else self.offset.reshape(n, -1)
        factor = np.ones(d) if self.penalty_factor is None else self.penalty_factor
        factor = np.append(factor * np.isfinite(self.C), 0)[:, None]
        self.l1, self.l2 = factor * self.l1_ratio, factor * (1 - self.l1_ratio)
        lower, upper = self.bounds or (-np.inf, np.inf)
        self.lower = np.append(np.broadcast_to(lower, d), -np.inf)[:, None]
        self.upper = np.append(np.broadcast_to(upper, d), np.inf)[:, None]

    def _centred(self, W):
        return np.vstack([W[:-1], W[-1] + self.centre @ W[:-1]])

    def _smooth(self, W):
        """The value and gradient of all but the L1 term, and each margin's curvature."""
        z = self.A @ W + self.shift
        if self.softmax:
            z = z - (z * self.Y).sum(axis=1, keepdims=True)
            loss, residual = logsumexp(z, axis=1, keepdims=True), softmax(z, axis=1) * (1 - self.Y)
            residual -= self.Y * residual.sum(axis=1, keepdims=True)
        else:
            side = 1 - 2 * self.Y
            loss, residual = np.logaddexp(0, side * z), side * expit(side * z)
        value = (self.cost * loss).sum() + 0.5 * (self.l2 * W * W).sum()
        gradient = self.A.T @ (self.cost * residual) + self.l2 * W
        return value, gradient, self.cost * abs(residual * (1 - abs(residual)))

    def objective(self, W):
        return self._smooth(self._centred(W))[0] + (self.l1 * abs(W)).sum()

    def violation(self, W):
        """The worst breach of the optimality conditions, over the size of the terms that cancel."""
        assert ((self.lower <= W) & (self.upper >= W)).all()
        _, gradient, _ = self._smooth(self._centred(W))
        up = -gradient - np.where(W < 0, -self.l1, self.l1)
        down = gradient - np.where(W > 0, -self.l1, self.l1)
        breach = np.maximum(up * (self.upper > W), down * (self.lower < W))
        return (breach / (abs(self.A).T @ self.cost + 1e-300)).max()

    def excess(self, W, iterations=40):
        """The share of the objective that a scaled L-BFGS-B, starting at W, can still remove."""
        start = self._centred(W)
        value, _, curvature = self._smooth(start)
        value += (self.l1 * abs(W)).sum()
        scale = np.sqrt(value / ((self.A**2).T @ curvature + self.l2 + 1e-30 * value))

        def split(flat):  # W = positive part − negative part, which makes L1 linear
            plus, minus = flat.reshape(2, *W.shape) * scale
            smooth, gradient, _ = self._smooth(plus - minus)
            slopes = np.array([self.l1 + gradient, self.l1 - gradient]) * scale
            return (smooth + (self.l1 * (plus + minus)).sum()) / value, slopes.ravel() / value

        def parts(first, second):
            return (np.maximum(np.array([first, -second]), 0) / scale).ravel()

        box = np.column_stack([parts(self.lower, self.upper), parts(self.upper, self.lower)])
        options = {"maxiter": iterations, "ftol": 0, "gtol": 0}
        with np.errstate(all="ignore"), serial_blas():
            best = minimize(split, parts(start, start), jac=True, bounds=box, options=options)
        return max(1 - best.fun, 0)

    def exact_objective(self, W):
        """In extended precision, where margins that are small differences keep their digits."""
        W = np.asarray(W, np.longdouble)
        X = self.X.toarray() if sparse.issparse(self.X) else self.X
        z = X.astype(np.longdouble) @ W[:-1] + W[-1] + self.shift
        if self.softmax:
            z = np.where(self.Y > 0, -np.inf, z - (z * self.Y).sum(axis=1, keepdims=True))
            z = np.logaddexp.reduce(z, axis=1, keepdims=True)
        else:
            z = z * (1 - 2 * self.Y)
        return (self.cost * np.logaddexp(0, z)).sum() + (
            self.l1 * abs(W) + self.l2 * W * W / 2
        ).sum()

    def _root(self, W):
        """A matrix whose Gram matrix is the loss's Hessian, with variables as in `W.ravel()`."""
        z, lanes = self.A @ W + self.shift, W.shape[1]
        if self.softmax:
            p = softmax(z, axis=1)
            rows = np.sqrt(self.cost * p)[:, :, None] * (np.eye(lanes) - p[:, None])
        else:
            rows = np.sqrt(self.cost * expit(z) * expit(-z))[:, :, None] * np.eye(lanes)
        return np.einsum("ij,ikl->ikjl", self.A, rows).reshape(-1, W.size)

    def improved(self, W, iterations=8):
        """Newton's method within an orthant, by the SVD of the Hessian's root: no condition number
        is ever squared. Only steps that lower the exact objective are taken."""
        value = self.exact_objective(W)
        for _ in range(iterations):
            centred = self._centred(W)
            gradient = self._smooth(centred)[1]
            side = np.where(W == 0, -np.sign(gradient), np.sign(W))
            free = ((W != 0) | (abs(gradient) > self.l1)).ravel()
            ridge = np.sqrt(np.broadcast_to(self.l2, W.shape).ravel()[free])
            root = np.vstack([self._root(centred)[:, free], np.diag(ridge)])
            scale = np.linalg.norm(root, axis=0) + 1e-150
            _, sizes, axes = np.linalg.svd(np.linalg.qr(root / scale, "r"))
            kept = sizes > 1e-12 * sizes.max(initial=0)
            slopes = axes[kept] @ ((gradient + self.l1 * side).ravel()[free] / scale)
            step = np.zeros(W.shape)
            step.ravel()[free] = -(slopes / sizes[kept] ** 2) @ axes[kept] / scale
            for size in 0.25 ** np.arange(16):
                moved = np.clip(centred + size * step, self.lower, self.upper)
                moved[(self.l1 > 0) & (moved * side < 0)] = 0
                moved[-1] -= self.centre @ moved[:-1]
                if (reached := self.exact_objective(moved)) < value * (1 - 1e-13):
                    break
            else:
                break
            W, value = moved, reached
        return W


def sample(seed, n, d, density=1.0, classes=2, labels=0, strength=2.0):
    """A matrix, sparse if `density` is under 1, with labels drawn from a logistic model."""
    random = np.random.default_rng(seed)
    X = random.normal(0.3, 1, (n, d)) * (random.random((n, d)) < density)
    lanes = labels or classes
    z = X @ (random.normal(size=(d, lanes)) * (random.random((d, 1)) < max(0.2, 5 / d)))
    z = strength * (z - z.mean(axis=0)) / (z.std() + 1e-9)
    if labels:
        y = (random.random(z.shape) < expit(z - 1)).astype(int)
        y[0], y[1] = 0, 1
    else:
        y = (z + random.gumbel(size=z.shape)).argmax(axis=1)
        y[:classes] = np.arange(classes)
    return sparse.csr_matrix(X) if density < 1 else X, y


def stacked(model):
    return np.vstack([model.coef_.T, model.intercept_])


def fit_and_check(X, y, sample_weight=None, offset=None, **parameters):
    """Fit, and assert that `gap_` is within `tol` and the reference can gain no more than it."""
    model = LogisticRegression(**parameters).fit(X, y, sample_weight, offset)
    objective = {k: v for k, v in parameters.items() if k in Reference.__dataclass_fields__}
    reference = Reference(X, y, sample_weight=sample_weight, offset=offset, **objective)
    assert model.gap_ <= model.tol
    assert reference.excess(stacked(model)) <= model.gap_ + 1e-11
    return model, reference
