"""The `score` of scikit-learn's protocol, from a pass that brings no rows to the client."""

from functools import partial
from typing import Any

import numpy as np
from dask import delayed

from masame.dask.graphs import merged, opaque
from masame.dask.pieces import Piece, pieces_of
from masame.data.cells import Floats
from masame.data.target import read_target
from masame.model.model import Model


def score(model: Model, X: Any, y: Any, sample_weight: Any) -> float:
    """Accuracy, or R² averaged over the outputs."""
    sealed = opaque(partial(_sums, model))
    parts = [delayed(_call)(sealed, piece) for piece in pieces_of(X, y, sample_weight)]
    weight, mean, spread, loss = merged(parts, _merge).compute()
    if not weight.all():
        raise ValueError("There is nothing to score: no row has a positive weight.")
    if model.schema.is_classification:
        return float(mean[0])
    explained = 1 - loss / np.where(spread > 0, spread, 1)
    return float(np.where(spread > 0, explained, loss == 0).mean())


def _call(sealed: Any, piece: Piece) -> Floats:
    return sealed.value(piece)


def _sums(model: Model, piece: Piece) -> Floats:
    """Weight, mean, squares about the mean and squared error: of y, or of being right."""
    rows, classify = len(piece.X), model.schema.is_classification
    weights = np.ones(rows) * (1 if piece.weights is None else np.asarray(piece.weights))
    if not weights.any():
        return np.zeros((4, 1))
    predicted = model.predict_encoded(model.encode(piece.X), 1).reshape(rows, -1)
    if classify:
        right = predicted.astype(object) == np.asarray(piece.y, object).reshape(rows, -1)
        truth = predicted = right.all(axis=1, keepdims=True).astype(np.float64)
    else:
        truth = read_target(piece.y, rows, classify=False)[1]
    mean = truth[0] + weights @ (truth - truth[0]) / weights.sum()
    squares = weights @ (truth - mean) ** 2, weights @ (truth - predicted) ** 2
    return np.array([np.full_like(mean, weights.sum()), mean, *squares])


def _merge(a: Floats, b: Floats) -> Floats:
    if not (a[0, 0] and b[0, 0]):
        return a if a[0, 0] else b
    share, shift = b[0] / (a[0] + b[0]), b[1] - a[1]
    spread = a[2] + b[2] + a[0] * share * shift**2
    return np.array([a[0] + b[0], a[1] + share * shift, spread, a[3] + b[3]])
