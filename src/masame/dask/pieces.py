"""X, y and the weights, cut at the same rows."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import numpy as np
from dask import delayed
from dask.delayed import Delayed

from masame.data.lazy import parts_of
from masame.data.sources import as_frame, as_series, is_dask


class Piece(NamedTuple):
    """One partition, as the user's own frames or arrays."""

    X: Any
    y: Any
    weights: Any


def pieces_of(X: Any, y: Any, sample_weight: Any) -> list[Delayed]:
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    if X.ndim != 2:
        raise ValueError("X must have rows and columns. Pass a Dask DataFrame or a 2-D array.")
    parts = parts_of(X)
    beside = _beside(X, parts, y, "y"), _beside(X, parts, sample_weight, "sample_weight")
    return [delayed(Piece)(*own) for own in zip(parts, *beside, strict=True)]


def _beside(X: Any, parts: list[Delayed], given: Any, name: str) -> Sequence[Any]:
    """Rows pair by position, as they do in memory, so no index or divisions are needed."""
    if given is None or np.isscalar(given):
        return [given] * len(parts)
    if not is_dask(given):
        whole = as_frame(given)
        whole = as_series(given) if whole is None else whole
        starts = _starts(_lengths(X, parts), len(whole), name)
        cuts = (_rows(whole, starts[k], starts[k + 1]) for k in range(len(parts)))
        return [delayed(cut, traverse=False) for cut in cuts]
    own = parts_of(given)
    if len(own) == len(parts) and _known_lengths(X) is _known_lengths(given) is None:
        return own
    wanted, lengths = _lengths(X, parts), _lengths(given, own)
    if wanted == lengths:
        return own
    starts, edges = _starts(wanted, sum(lengths), name), [0, *accumulate(lengths)]
    return [_recut(own, edges, starts[k], starts[k + 1]) for k in range(len(parts))]


def _known_lengths(data: Any) -> list[int] | None:
    chunks: Any = data.chunks[0] if hasattr(type(data), "chunks") else (math.nan,)
    return None if math.isnan(sum(chunks)) else list(chunks)


def _lengths(data: Any, parts: list[Delayed]) -> list[int]:
    return _known_lengths(data) or list(dask.compute(*map(delayed(len), parts)))


def _starts(lengths: list[int], count: int, name: str) -> list[int]:
    if sum(lengths) != count:
        raise ValueError(f"X has {sum(lengths):,} rows but {name} has {count:,}. They must match.")
    return [0, *accumulate(lengths)]


def _recut(parts: list[Delayed], edges: list[int], begin: int, end: int) -> Delayed:
    first = min(int(np.searchsorted(edges, begin, side="right")), len(parts)) - 1
    last = max(int(np.searchsorted(edges, end)), first + 1)
    cut = delayed(_rows)
    return delayed(_joined)(
        *(cut(parts[k], max(begin - edges[k], 0), end - edges[k]) for k in range(first, last))
    )


def _rows(data: Any, begin: int, end: int) -> Any:
    return getattr(data, "iloc", data)[begin:end]


def _joined(*parts: Any) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    import pandas as pd

    return pd.concat(parts)
