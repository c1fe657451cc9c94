"""A table's rows with their terms written out, as the core reads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from masame import _core
from masame.data.cells import Floats
from masame.data.table import Table, core_view
from masame.fit.linear.census import slots_of
from masame.fit.linear.coding import Coding
from masame.model.terms import TermKind

_CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class Block:
    """`terms` is dense or CSR. A table of classes has `classes`, and no columns of `targets`."""

    terms: Any
    targets: Floats
    classes: NDArray[np.int32]
    weights: Floats | None
    groups: NDArray[np.int32] | None
    threads: int

    @classmethod
    def of(cls, table: Table, coding: Coding | None, threads: int) -> "Block":
        """Without a coding, the columns themselves are the terms."""
        targets, classes = table.target, np.empty(0, np.int32)
        if table.schema.is_classification:
            targets, classes = np.empty((table.n_rows, 0)), np.ascontiguousarray(targets[:, 0])
        if coding is None:
            return cls(table.values, targets, classes, table.weights, None, threads)
        groups = None if coding.absorbed < 0 else _term_of_row(table, coding, coding.absorbed)
        targets = targets * coding.target_scale
        return cls(_written_out(table, coding), targets, classes, table.weights, groups, threads)

    def __len__(self) -> int:
        return len(self.targets)

    @cached_property
    def core(self) -> _core.Design:
        terms = core_view(self.terms)
        return _core.Design(terms, self.targets, self.weights, self.groups, self.threads)

    def centred(self, centres: Floats) -> Iterator[tuple[slice, Floats]]:
        """√weight × ([terms, targets] − the group's centre), a few rows at a time."""
        step = max(_CELLS_AT_ONCE // max(centres.shape[1], 1), 256)
        for begin in range(0, len(self), step):
            end = min(begin + step, len(self))
            yield slice(begin, end), self.core.centred_rows(centres, begin, end)

    def weights_of(self, rows: slice) -> Floats:
        return np.ones(rows.stop - rows.start) if self.weights is None else self.weights[rows]

    def groups_of(self, rows: slice) -> NDArray[np.int32]:
        return (
            np.zeros(rows.stop - rows.start, np.int32) if self.groups is None else self.groups[rows]
        )


def _term_of_row(table: Table, coding: Coding, column: int) -> NDArray[np.int32]:
    """Which of a category's terms is 1 in each row, counted from 1; 0 for the reference."""
    count = len(coding.census.levels[column]) - 1
    levels = coding.level[coding.terms_of(column)]
    lookup = np.zeros(count + 1, np.int32)
    lookup[levels] = np.arange(1, len(levels) + 1)
    return lookup[slots_of(table.values[:, column], count)]


def _written_out(table: Table, coding: Coding) -> Any:
    if not coding.references and ((coding.kind == TermKind.VALUE) & (coding.scale == 1)).all():
        return table.values
    if table.is_sparse:
        return _sparse_terms(table.values, coding)
    n, width = table.n_rows, coding.n_written
    per_row = len(np.unique((3 * coding.column + coding.kind)[coding.written]))
    if width <= 2 * per_row or n * width <= _CELLS_AT_ONCE:
        terms = np.zeros((n, width), order="F")
        for position, values in _entries(table, coding):
            terms[slice(None) if np.ndim(position) == 0 else np.arange(n), position] = values
        return terms
    from scipy.sparse import csr_array

    positions, data = np.empty((per_row, n), np.int32), np.empty((per_row, n))
    for slot, (position, values) in enumerate(_entries(table, coding)):
        positions[slot], data[slot] = position, values
    kept = data.T != 0
    start = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
    return csr_array((data.T[kept], positions.T[kept], start), shape=(n, width))


def _entries(table: Table, coding: Coding) -> Iterator[tuple[Any, NDArray[Any]]]:
    """Each row has one entry for a value, one for all of a column's levels and one for a gap."""
    positions, means = np.cumsum(coding.written) - 1, coding.census.means
    kinds = 3 * coding.column + coding.kind
    for term in np.unique(kinds, return_index=True)[1].tolist():
        j, kind = coding.column[term], coding.kind[term]
        if j == coding.absorbed:
            continue
        cells = table.values[:, j]
        if kind == TermKind.MISSING:
            yield positions[term], np.isnan(cells)
        elif kind == TermKind.VALUE:
            yield positions[term], np.where(np.isnan(cells), means[j], cells) * coding.scale[term]
        else:
            own = np.where(np.isnan(cells), 0, _term_of_row(table, coding, j))
            yield positions[term] + np.maximum(own - 1, 0), own > 0


def _sparse_terms(values: Any, coding: Coding) -> Any:
    from scipy.sparse import csr_array

    gap = np.isnan(values.data)
    term = np.flatnonzero(coding.kind == TermKind.VALUE)[values.indices]
    data = np.where(gap, coding.census.means[values.indices], values.data) * coding.scale[term]
    row = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))
    places = np.concatenate([row, row[gap]]), np.concatenate([term, term[gap] + 1])
    data = np.concatenate([data, np.ones(np.count_nonzero(gap))])
    return csr_array((data, places), shape=(values.shape[0], len(coding.column)))
