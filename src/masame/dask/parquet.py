"""Parquet files that the workers read, each a slice at a time, for the command line."""

import glob
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import dask
import polars as pl
import polars.selectors as cs
from dask import delayed

from masame.dask.census import Reader
from masame.dask.connecting import current_client
from masame.dask.fitting import fit_partitions
from masame.dask.graphs import opaque
from masame.dask.partitions import drawn_rows, partitions_of
from masame.dask.pieces import Piece
from masame.data.notes import MasameWarning, listed, note, quoted
from masame.fit.learners import settings_of
from masame.fit.tree import TreeSettings
from masame.model.model import Model

SAMPLE_ROWS = 100_000
_SLICE_CELLS = 1 << 23


class Slice(NamedTuple):
    path: str
    start: int
    rows: int


class ParquetFiles:
    """The files that a pattern matches, or those in a folder, as one table in order of name."""

    def __init__(self, pattern: str) -> None:
        self.owner, paths = pattern, _matches(pattern)
        heads = [_head(path) for path in paths]
        self.schema = _united_schema(paths, [empty for empty, _ in heads])
        self.names = self.schema.names()
        self.n_rows = sum(rows for _, rows in heads)
        step = max(_SLICE_CELLS // max(len(self.names), 1), 1)
        self._slices = [
            Slice(path, start, min(step, rows - start))
            for path, (_, rows) in zip(paths, heads, strict=True)
            for start in range(0, rows, step)
        ] or [Slice(paths[0], 0, 0)]

    def sample(self, columns: Sequence[str], seed: int) -> pl.DataFrame:
        """At most SAMPLE_ROWS random rows, in order, brought to the client."""
        drawn = drawn_rows([part.rows for part in self._slices], SAMPLE_ROWS, seed)
        return pl.concat(dask.compute(*self._map(pl.DataFrame.__getitem__, columns, drawn)))

    def fit_like(self, model: Model, weight: str | None = None) -> Model:
        """The model's learner, settings and columns, on all the rows that have a target."""
        schema, settings = model.schema, _settings_like(model)
        if model.record.learner in ("constant", "tree") and model.n_leaves == 1:
            settings = TreeSettings(max_depth=1, min_samples_split=self.n_rows + 2)
        roles = [(schema.names, schema.outputs[0].name, weight)] * len(self._slices)
        columns = [*schema.names, schema.outputs[0].name, *([] if weight is None else [weight])]
        reader = Reader(schema.is_classification, [c.is_category for c in schema.columns])
        rows = partitions_of(self._map(_piece, columns, roles), reader)
        if (lacking := self.n_rows - rows.census.rows) and self.n_rows > SAMPLE_ROWS:
            note(f"Of all {self.n_rows:,} rows, {lacking:,} have no target and were left out.")
        fitted = fit_partitions(rows, settings)
        return (
            replace(fitted, record=model.record) if model.record.learner == "constant" else fitted
        )

    def map(self, function: Callable[[pl.DataFrame], Any]) -> Iterator[Any]:
        """function(slice) for each slice in order, with one result for each thread in flight."""
        client, said = current_client(), set()
        tasks = self._map(_noting, self.names, [opaque(function)] * len(self._slices))
        step = max(sum(client.nthreads().values()), 1) if client else 1
        for first in range(0, len(tasks), step):
            for result, messages in dask.compute(*tasks[first : first + step]):
                for message in messages:
                    if message not in said:
                        said.add(message)
                        note(message)
                yield result

    def _map(self, function: Any, columns: Sequence[str], arguments: Sequence[Any]) -> list[Any]:
        types, task = opaque({name: self.schema[name] for name in columns}), delayed(_on_slice)
        pairs = zip(self._slices, arguments, strict=True)
        return [task(function, types, part, argument) for part, argument in pairs]


def _settings_like(model: Model) -> Any:
    """A tree pruned by cross-validation keeps the penalty and the depth that were chosen."""
    settings = settings_of(model)
    if not isinstance(getattr(settings, "ccp_alpha", 0), str):
        return settings
    curve, depth = model.record.pruning, int(model.nodes.depth.max())
    alpha = curve.ccp_alphas[curve.chosen] if curve else 0.0
    return replace(settings, ccp_alpha=alpha, max_depth=max(depth, 1))


def _matches(pattern: str) -> list[str]:
    path = Path(pattern).expanduser()
    if path.is_dir():
        found = list(path.rglob("*.parquet"))
    elif path.exists():
        found = [path]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not (files := sorted(str(file.absolute()) for file in found if file.is_file())):
        raise ValueError(
            f"No file matches {quoted(pattern)}. With --scheduler, give Parquet files that this "
            "machine and every worker see at the same path, such as 'data/*.parquet'."
        )
    return files


def _scan(path: str) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False).with_columns(cs.decimal().cast(pl.Float64))


def _head(path: str) -> tuple[pl.DataFrame, int]:
    """The file's columns without rows, and its number of rows."""
    try:
        scan = _scan(path)
        return pl.DataFrame(schema=scan.collect_schema()), scan.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(
            f"{quoted(Path(path).name)} cannot be read as Parquet, which is all that --scheduler "
            "reads. Convert it, or leave the flag out."
        ) from error


def _united_schema(paths: list[str], heads: list[pl.DataFrame]) -> pl.Schema:
    """A column may be whole numbers in one file and floats or all gaps in the next."""
    united, first = heads[0], quoted(Path(paths[0]).name)
    for path, head in zip(paths, heads, strict=True):
        name = quoted(Path(path).name)
        if odd := sorted(set(head.columns) ^ set(united.columns)):
            raise ValueError(f"Only one of {first} and {name} has {listed(odd)}. They must match.")
        for column, dtype in head.schema.items():
            if len({_family(dtype), _family(united.schema[column])} - {None}) > 1:
                raise ValueError(
                    f"Column {quoted(column)} is {dtype} in {name}, but {united.schema[column]} "
                    "in the files before it. Save it with one type."
                )
        united = pl.concat([united, head.select(united.columns)], how="vertical_relaxed")
    return united.schema


def _family(dtype: pl.DataType) -> object:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    return None if dtype == pl.Null else (dtype.base_type(), getattr(dtype, "time_zone", None))


def _on_slice(function: Any, types: Any, part: Slice, argument: Any) -> Any:
    try:
        scan = _scan(part.path).slice(part.start, part.rows)
        frame = scan.select(list(types.value)).cast(types.value).collect()
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(
            f"A worker cannot read {part.path}. It may be damaged, or not at that path on the "
            "worker's machine."
        ) from error
    return function(frame, argument)


def _piece(frame: pl.DataFrame, roles: tuple[list[str], str, str | None]) -> Piece:
    inputs, target, weight = roles
    y = frame[target]
    if (gaps := (y.fill_nan(None) if y.dtype.is_float() else y).is_null()).any():
        frame = frame.filter(~gaps)
    weights = None if weight is None else frame[weight].to_numpy()
    return Piece(frame[inputs], frame[target], weights)


def _noting(frame: pl.DataFrame, function: Any) -> tuple[Any, list[str]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MasameWarning)
        result = function.value(frame)
    return result, [str(own.message) for own in caught if own.category is MasameWarning]
