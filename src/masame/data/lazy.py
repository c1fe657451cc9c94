"""Dask data seen as its partitions. Dask is imported only once a caller has passed some."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from masame.data.columns import encode, match_columns
from masame.data.schema import Schema
from masame.data.sources import source_of


def is_array(data: Any) -> bool:
    return hasattr(type(data), "chunks")


def parts_of(data: Any, name: str, dimensions: tuple[int, ...]) -> list[Any]:
    """One delayed frame or array for each run of rows.

    Optimising X and y apart could fuse their partitions differently, or run a shuffle that they
    share twice and so put their rows in different orders.
    """
    if not all(hasattr(type(data), member) for member in ("ndim", "to_delayed")):
        raise ValueError(
            f"{name} is a {type(data).__name__}, which is not supported. Pass a Dask DataFrame, "
            "Series or array."
        )
    if data.ndim not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise ValueError(f"{name} must have {wanted} dimensions, but it has {data.ndim}.")
    if not is_array(data):
        return list(data.to_delayed(optimize_graph=False))
    whole_rows = data.rechunk({1: -1}) if data.numblocks[1:] > (1,) else data
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def lazily(answer: Callable[[Any], Any], schema: Schema, X: Any, owner: str) -> Any:
    """A Dask array of answer(encoded rows), with X's partitions. Nothing is computed."""
    import dask
    import dask.array as da

    parts, empty = parts_of(X, "X", (2,)), answer(np.empty((0, len(schema.columns))))
    match_columns(schema, source_of(np.empty((0, X.shape[1])) if is_array(X) else X._meta), owner)
    job = dask.delayed(_Job(answer, schema, owner, empty), traverse=False)
    lengths = X.chunks[0] if is_array(X) else [math.nan] * len(parts)
    task, chunks = dask.delayed(_answer), []
    for number, (part, rows) in enumerate(zip(parts, lengths, strict=True)):
        shape = (rows, *empty.shape[1:])
        chunks.append(da.from_delayed(task(job, number, part), shape, meta=empty))
    return da.concatenate(chunks)


@contextmanager
def placed(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In partition {number} (rows count from its start): {error}") from None


class _Job:
    def __init__(
        self, answer: Callable[[Any], Any], schema: Schema, owner: str, empty: Any
    ) -> None:
        self.answer, self.schema, self.owner, self.empty = answer, schema, owner, empty


def _answer(job: _Job, number: int, part: Any) -> Any:
    with placed(number):
        return job.answer(encode(job.schema, part, job.owner)) if part.shape[0] else job.empty
