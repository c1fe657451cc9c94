"""The textbook definitions in plain NumPy: to learn from, and to test the fast code against."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "classification_error",
    "cost",
    "entropy",
    "gini",
    "gradient",
    "information_gain",
    "normal_equation",
    "squared_error",
]


def cost(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> float:
    """J(θ) = Σ(θᵀx − y)², where each x gets a leading 1 for the intercept."""
    return float(np.sum(_residuals(theta, X, y) ** 2))


def gradient(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
    """∇J = 2Xᵀ(Xθ − y)."""
    return 2 * _with_bias(X).T @ _residuals(theta, X, y)


def normal_equation(X: ArrayLike, y: ArrayLike) -> NDArray[Any]:
    """The θ at which the gradient is zero: the solution of XᵀXθ = Xᵀy, intercept first."""
    A = _with_bias(X)
    return np.linalg.solve(A.T @ A, A.T @ np.asarray(y, dtype=float))


def gini(labels: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Σ p(1 − p): the chance that two rows drawn at random differ in class."""
    p = _shares(labels, weights)
    return float(np.sum(p * (1 - p)))


def entropy(labels: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Σ p log₂(1/p), in bits."""
    p = _shares(labels, weights)
    return float(np.sum(p * np.log2(1 / p)))


def classification_error(labels: ArrayLike, weights: ArrayLike | None = None) -> float:
    """1 − max p: the share of rows outside the commonest class."""
    p = _shares(labels, weights)
    return float(1 - p.max()) if len(p) else 0.0


def squared_error(values: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The mean squared distance from the mean."""
    y = np.asarray(values, dtype=float)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
    if not w.any():
        return 0.0
    return float(np.average((y - np.average(y, axis=0, weights=w)) ** 2, axis=0, weights=w).mean())


def information_gain(
    parent: ArrayLike, children: Sequence[ArrayLike], impurity: Callable[[Any], float] = gini
) -> float:
    """The parent's impurity, less each child's in proportion to its share of the rows."""
    rows = np.shape(parent)[0]
    return impurity(parent) - sum(np.shape(c)[0] / rows * impurity(c) for c in children)


def _with_bias(X: ArrayLike) -> NDArray[np.float64]:
    columns = np.asarray(X, dtype=float)
    return np.column_stack([np.ones(len(columns)), columns])


def _residuals(theta: ArrayLike, X: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
    predicted = _with_bias(X) @ np.asarray(theta, dtype=float)
    return predicted - np.asarray(y, dtype=float).reshape(predicted.shape)


def _shares(labels: ArrayLike, weights: ArrayLike | None) -> NDArray[np.float64]:
    """The share p of each class that is present."""
    codes = np.unique(labels, return_inverse=True)[1].ravel()
    totals = np.bincount(codes, None if weights is None else np.asarray(weights, dtype=float))
    return totals[totals > 0] / totals.sum()
