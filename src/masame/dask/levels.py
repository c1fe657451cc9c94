"""Grows a tree level by level, from sums that the workers send."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from masame import _core
from masame.dask.buds import Bud, best_first, depth_first, nodes_of
from masame.dask.census import changed_between_passes
from masame.dask.connecting import room_to_hold
from masame.dask.finishing import grow_apart
from masame.dask.partitions import Partitions
from masame.dask.shards import Look, Route, Rules, group_rows, merge_groups, merge_totals, total_up
from masame.data.cells import Floats
from masame.model.nodes import Nodes

T = TypeVar("T")

_HISTOGRAM_ENTRIES = 257
_FEWEST_PARTS, _MOST_PARTS = 4, 253
_MOST_WINDOWS = 1 << 20
_FEWEST_BUNDLES_A_PASS = 4


@dataclass(frozen=True)
class Limits:
    """In numbers of 8 bytes. They decide the passes and the memory, and never the splits."""

    message: int = 3 << 20  # what one block sends in one pass
    one_worker: int = 1 << 22  # the rows of a node that is finished on one worker
    bins: int = 255


class Level(NamedTuple):
    """What one round of growth cost."""

    nodes: int
    passes: int
    bytes_sent: int


class Grower:
    def __init__(
        self, blocks: Partitions, rules: Rules, binners: NDArray[np.uint8], center: float,
        limits: Limits,
    ) -> None:  # fmt: skip
        self.blocks, self.rules, self.binners, self.limits = blocks, rules, binners, limits
        self.core, self.brief = rules.core(), rules.brief()
        self.root = Bud(sum(blocks.sizes), 0, center)
        self.width = rules.classes + 2 if rules.classes else 4
        columns = rules.schema.columns
        ranges = [(j, columns[j].low or 0, columns[j].high or 0) for j in rules.ordered]
        self.ranges = np.array(ranges, np.float64)
        self.levels: list[Level] = []

    def grow(self) -> Nodes:
        while unseen := [b for b in self._buds() if b.statistics is None and not self._is_small(b)]:
            self._record(self._search, unseen)
        if small := [bud for bud in self._buds() if bud.statistics is None]:
            self._record(self._finish, small)
        buds = self._buds()
        return nodes_of(buds if self.core.number_by_birth else depth_first(self.root, set(buds)))

    def _buds(self) -> list[Bud]:
        """Under a limit on leaves, a split found now may yet be displaced by a better one."""
        leaves = self.rules.settings.max_leaf_nodes
        return depth_first(self.root) if leaves is None else best_first(self.root, leaves)

    def _record(self, work: Callable[[list[Bud]], None], buds: list[Bud]) -> None:
        before = len(self.blocks.traffic)
        work(buds)
        sent = self.blocks.traffic[before:]
        self.levels.append(Level(len(buds), len(sent), sum(sent)))

    def _may_split(self, bud: Bud) -> bool:
        fewest = max(self.core.min_rows_split, 2 * self.core.min_rows_leaf)
        return bud.depth < self.core.max_depth and bud.rows >= fewest

    def _is_small(self, bud: Bud) -> bool:
        """Whether its rows fit one worker, and weigh less than the histograms below it."""
        if not self._may_split(bud) or (bud.depth and self.rules.settings.max_leaf_nodes):
            return False
        searches = 2 ** min(self.core.max_depth - bud.depth, 32) - 1
        entries = searches * len(self.blocks.blocks) * _HISTOGRAM_ENTRIES
        return self._cells(bud) <= self.limits.one_worker and bud.rows <= entries

    def _cells(self, bud: Bud) -> int:
        return bud.rows * (len(self.rules.schema.columns) + 2)

    def _route(self, buds: Sequence[Bud]) -> Route:
        every, slot = depth_first(self.root), {bud: k for k, bud in enumerate(buds)}
        slots = np.array([slot.get(bud, -1) for bud in every], np.int32)
        return Route(self.rules, nodes_of(every, with_values=False), slots)

    def _search(self, buds: list[Bud]) -> None:
        entries = _HISTOGRAM_ENTRIES * len(self.ranges) + sum(self.rules.schema.level_counts)
        buds = sorted(buds, key=self._may_split, reverse=True)
        sizes = [self.width * (entries if self._may_split(bud) else 2) for bud in buds]
        verdicts: dict[Bud, _core.Verdict | None] = {}
        for batch in _batches(buds, sizes, self.limits.message):
            verdicts |= self._screen(batch)
        rounds = 0
        while verdicts:
            verdicts, rounds = self._look(verdicts, rounds), rounds + 1

    def _screen(self, buds: list[Bud]) -> dict[Bud, _core.Verdict | None]:
        """One pass describes the buds, and rules out most bins of those that may split."""
        centers = np.array([bud.center for bud in buds if self._may_split(bud)])
        totals = self.blocks.reduce(
            partial(total_up, self._route(buds), centers),
            partial(merge_totals, bool(self.rules.classes)),
        )
        histograms = iter(np.split(totals.histograms, len(centers) or 1))
        verdicts: dict[Bud, _core.Verdict | None] = {}
        for bud, statistics in zip(buds, totals.statistics, strict=True):
            if bud.depth and statistics[0] != bud.rows:
                raise changed_between_passes()
            bud.rows, bud.statistics = int(statistics[0]), statistics
            bud.weight, bud.impurity, is_pure, bud.value = self.brief.describe(statistics)
            histogram = next(histograms, np.empty(0))
            if self._may_split(bud) and not is_pure:
                bins = self.binners, totals.only_values, self.ranges
                screened = (
                    self.brief.screen(statistics, histogram, *bins) if len(histogram) else None
                )
                verdicts[bud] = screened
        return verdicts

    def _look(
        self, verdicts: dict[Bud, _core.Verdict | None], rounds: int
    ) -> dict[Bud, _core.Verdict | None]:
        """Opens the windows, splits the buds that this decides, and returns the others."""
        looks, sizes = self._plan(verdicts, rounds)
        undecided: dict[Bud, _core.Verdict | None] = {}
        for buds in _batches(list(looks), sizes, self.limits.message):
            own = [looks[bud] for bud in buds]
            found = self.blocks.reduce(
                partial(group_rows, self._route(buds), own),
                partial(merge_groups, [look.parts == 0 for look in own]),
            )
            for bud, look, groups in zip(buds, own, found, strict=True):
                verdict = self.brief.settle(look.statistics, groups)
                if verdict.rows_to_sort:
                    undecided[bud] = verdict
                elif self._is_worthwhile(bud, verdict.split):
                    bud.divide(verdict.split)
        return undecided

    def _plan(
        self, verdicts: dict[Bud, _core.Verdict | None], rounds: int
    ) -> tuple[dict[Bud, Look], list[int]]:
        """Every window is gathered if one message can hold them all. If not, the buds that ask
        for more than their share have their windows cut finer.
        """
        stride, levels = 5 + self.width, sum(self.rules.schema.level_counts)
        wanted = {bud: int(v.rows_to_sort) if v else 0 for bud, v in verdicts.items()}
        room = self.limits.message // stride
        share = room if sum(wanted.values()) <= room else room // len(verdicts)
        looks, sizes = {}, []
        for bud, verdict in verdicts.items():
            windows: Floats = verdict.windows() if verdict else np.empty((0, 3))
            if len(windows) > _MOST_WINDOWS:
                raise ValueError(
                    f"Over {_MOST_WINDOWS:,} splits of one node are equally good, which is too "
                    "many to compare on Dask data. No column tells anything there: lower max_depth."
                )
            parts = 0
            if wanted[bud] > max(share, _FEWEST_PARTS * len(windows)):
                parts = min(max(share // 4 // len(windows), _FEWEST_PARTS), _MOST_PARTS)
            assert bud.statistics is not None
            looks[bud] = Look(bud.statistics, windows, parts, rounds % 3 == 2)
            sizes.append(stride * (levels + (parts * len(windows) or wanted[bud])))
        return looks, sizes

    def _is_worthwhile(self, bud: Bud, split: _core.Split) -> bool:
        slack = 2**-40 * bud.weight * bud.impurity
        return split.column >= 0 and split.gain + slack >= self.core.min_gain

    def _finish(self, buds: list[Bud]) -> None:
        """Each pass deals out only as many rows as the workers have room for."""
        sizes = [self._cells(bud) for bud in buds]
        each = min(self.limits.one_worker, sum(sizes) // (2 * _FEWEST_BUNDLES_A_PASS))
        bundles = list(_batches(buds, sizes, each))
        room = max(room_to_hold() // 8, _FEWEST_BUNDLES_A_PASS * self.limits.one_worker)
        subtrees: dict[Bud, Nodes] = {}
        for wave in _batches(bundles, [sum(map(self._cells, b)) for b in bundles], room):
            own = [bud for bundle in wave for bud in bundle]
            depths = [[bud.depth for bud in bundle] for bundle in wave]
            subtrees |= zip(own, grow_apart(self.blocks, self._route(own), depths), strict=True)
            self.blocks.traffic.append(8 * sum(map(self._cells, own)))
        for bud, subtree in subtrees.items():
            bud.subtree = subtree


def _batches(items: Sequence[T], sizes: Sequence[int], most: int) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to at most `most`, or single items that are larger."""
    batch: list[T] = []
    total = 0
    for item, size in zip(items, sizes, strict=True):
        if batch and total + size > most:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    yield batch
