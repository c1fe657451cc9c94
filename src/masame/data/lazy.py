"""Dask data seen as its partitions. Dask is imported only once a caller has passed some."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from masame.data.columns import encode, match_columns
from masame.data.schema import Schema
from masame.data.sources import source_of


def parts_of(data: Any) -> list[Any]:
    """One delayed frame or array for each run of rows.

    Optimising X and y apart could fuse their partitions differently, or run a shuffle that they
    share twice and so put their rows in different orders.
    """
    if hasattr(type(data), "chunks"):
        whole_rows = data.rechunk({1: -1}) if data.numblocks[1:] > (1,) else data
        return list(whole_rows.to_delayed(optimize_graph=False).ravel())
    return list(data.to_delayed(optimize_graph=False))


def lazily(answer: Callable[[Any], Any], schema: Schema, X: Any, owner: str) -> Any:
    """A Dask array of answer(encoded rows), with X's partitions. Nothing is computed."""
    import dask
    import dask.array as da

    is_array = hasattr(type(X), "chunks")
    match_columns(schema, source_of(np.empty((0, *X.shape[1:])) if is_array else X._meta), owner)
    parts, empty = parts_of(X), answer(np.empty((0, len(schema.columns))))
    job = dask.delayed(_Job(answer, schema, owner, empty), traverse=False)
    lengths = X.chunks[0] if is_array else [math.nan] * len(parts)
    chunks = [
        da.from_delayed(dask.delayed(_answer)(job, part), (rows, *empty.shape[1:]), meta=empty)
        for part, rows in zip(parts, lengths, strict=True)
    ]
    return da.concatenate(chunks)


class _Job:
    def __init__(
        self, answer: Callable[[Any], Any], schema: Schema, owner: str, empty: Any
    ) -> None:
        self.answer, self.schema, self.owner, self.empty = answer, schema, owner, empty


def _answer(job: _Job, part: Any) -> Any:
    return job.answer(encode(job.schema, part, job.owner)) if part.shape[0] else job.empty
