"""What a worker does with one block in each pass of a tree, and how the results merge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from masame import _core
from masame.data.cells import Floats
from masame.data.schema import Schema
from masame.data.table import Table
from masame.fit.tree.settings import TreeSettings
from masame.model.nodes import Nodes
from masame.model.terms import Terms


@dataclass(frozen=True)
class Rules:
    """The settings, with the whole table's rows and weight, of which some are shares."""

    schema: Schema
    settings: TreeSettings
    rows: int
    weight: float
    weighted: bool

    @property
    def classes(self) -> int:
        return len(self.schema.outputs[0].classes)

    @property
    def ordered(self) -> list[int]:
        return _ordered(self.schema)

    def core(self) -> _core.TreeSettings:
        return self.settings.for_core(self.schema, self.rows, self.weight)

    def brief(self) -> _core.Brief:
        return _core.Brief(self.schema.level_counts, self.classes, self.weighted, self.core())


class Binned(NamedTuple):
    """A block, the bins of its ordered columns, and each bin's one value if it has only one."""

    table: Table
    bins: NDArray[np.uint8]
    only_values: Floats


def binned(binners: NDArray[np.uint8], table: Table) -> Binned:
    ordered = _ordered(table.schema)
    values = table.values if len(ordered) == table.values.shape[1] else table.values[:, ordered]
    return Binned(table, *_core.code_rows(values, binners))


@dataclass(frozen=True, eq=False)
class Route:
    """The tree so far, and for each of its nodes a place among those in hand, or -1."""

    rules: Rules
    nodes: Nodes
    slot: NDArray[np.int32]

    def slots(self, table: Table) -> NDArray[np.int32]:
        is_category = np.array(self.rules.schema.level_counts) > 0
        predictor = _core.Predictor(self.nodes, Terms.constant(self.nodes.value), is_category)
        return self.slot.take(predictor.leaves(table.values, 1))

    def shard(self, table: Table) -> _core.Shard:
        rows = table.values, table.target, table.weights, self.slots(table)
        return _core.Shard(self.rules.brief(), *rows, int(self.slot.max()) + 1)


class Totals(NamedTuple):
    """A row of statistics for each node (core/tree/cluster/brief.hpp), and some histograms."""

    statistics: Floats
    histograms: Floats
    only_values: Floats


def total_up(route: Route, centers: Floats, block: Binned) -> Totals:
    shard, columns = route.shard(block.table), len(block.only_values)
    histograms = shard.histograms(block.bins, columns, centers) if columns else np.empty(0)
    return Totals(shard.statistics(), histograms, block.only_values)


def merge_totals(has_classes: bool, a: Totals, b: Totals) -> Totals:
    merge = _merge_classes if has_classes else _merge_moments
    return Totals(
        merge(a.statistics, b.statistics),
        a.histograms + b.histograms,
        np.maximum(a.only_values, b.only_values),  # They agree, or else one is NaN.
    )


class Look(NamedTuple):
    """Where to look in one node. Each window is cut into `parts`, or with none is gathered."""

    statistics: Floats
    windows: Floats
    parts: int
    by_bits: bool


def group_rows(route: Route, looks: Sequence[Look], block: Binned) -> tuple[Floats, ...]:
    shard = route.shard(block.table)
    return tuple(shard.groups(slot, *look) for slot, look in enumerate(looks))


def merge_groups(gathered: Sequence[bool], a: Any, b: Any) -> tuple[Floats, ...]:
    return tuple(map(_core.merge_groups, a, b, gathered))


def _ordered(schema: Schema) -> list[int]:
    return [j for j, column in enumerate(schema.columns) if not column.is_category]


def _merge_classes(a: Floats, b: Floats) -> Floats:
    both = a + b
    both[:, 1] = np.minimum(a[:, 1], b[:, 1])
    return both


def _merge_moments(a: Floats, b: Floats) -> Floats:
    """Both move to a pivot near their joint mean, so that no sum of squares has to cancel."""
    rows, weights, pivots, sums, squares, lows, highs = np.stack([a.T, b.T], axis=1)
    weight = weights.sum(axis=0)
    pivot = (weights / np.where(weight > 0, weight, 1) * pivots).sum(axis=0)
    shifts = pivots - pivot
    squares = squares + shifts * (2 * sums + weights * shifts)
    sums = sums + weights * shifts
    totals = rows.sum(axis=0), weight, pivot, sums.sum(axis=0), squares.sum(axis=0)
    return np.column_stack([*totals, lows.min(axis=0), highs.max(axis=0)])
