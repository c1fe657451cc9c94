"""The passes that a tree makes over the blocks, and what the workers keep between them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import numpy as np
from dask import delayed
from numpy.typing import NDArray

from masame.dask import shards
from masame.dask.connecting import hands_of, threads_at_work
from masame.dask.graphs import Sealed, opaque
from masame.dask.partitions import Partitions, weighed
from masame.data.cells import Floats
from masame.data.table import Table

T = TypeVar("T")

Step = Callable[[Table], Any]


class Passes:
    """A task takes a hand of blocks, and sends one merged result.

    Where the workers hold the blocks, a hand is a thread's share of them, and each block's bins and
    this level's deal are kept beside it. Elsewhere a hand is one block, and each pass makes it all.
    """

    def __init__(
        self, blocks: Partitions, rules: shards.Rules, binners: NDArray[np.uint8], *, is_held: bool
    ) -> None:
        self.blocks, self.rules, self.binners, self.is_held = blocks, rules, binners, is_held
        self.hands = [[k] for k in range(len(blocks.blocks))]
        self._threads: list[str] | None = None
        self._asides: dict[str, tuple[Step, Sequence[Any]]] = {}

    def follow(self, route: shards.Route) -> None:
        """The passes that come next are about this route's slots."""
        if self.is_held and (threads := threads_at_work()) != self._threads:
            self.hands = hands_of(self.blocks.blocks, threads)
            self._threads, self._asides = threads, {}
        self._set_aside("deal", route.deal)
        if "bins" not in self._asides:
            self._set_aside("bins", partial(shards.binned, self.binners))

    def totals(self, slots: list[int], centers: dict[int, float]) -> shards.Totals:
        measure = partial(shards.total_up, self.rules, slots, centers)
        merge = partial(shards.merge_totals, bool(self.rules.classes))
        return self._pass(measure, merge, ["deal", "bins"] if centers else ["deal"])

    def groups(self, looks: dict[int, shards.Look]) -> list[Floats]:
        measure = partial(shards.group_rows, self.rules, looks)
        merge = partial(shards.merge_groups, [look.parts == 0 for look in looks.values()])
        return self._pass(measure, merge, ["deal"])

    def _blocks_of(self, hand: list[int]) -> list[Any]:
        return [self.blocks.blocks[k] for k in hand]

    def _set_aside(self, name: str, make: Step) -> None:
        kept: Sequence[Any] = [None] * len(self.hands)
        if self.is_held:
            job, task = Sealed((self.blocks.steps, make)), delayed(_make_each)
            kept = dask.persist(*(task(job, self._blocks_of(hand)) for hand in self.hands))
        self._asides[name] = make, kept

    def _pass(self, measure: Callable[..., T], merge: Callable[[T, T], T], asides: list[str]) -> T:
        makers, kept = zip(*(self._asides[name] for name in asides), strict=True)
        # With one task for each thread, the job travels inside it and nothing waits for it.
        seal, makers = (Sealed, ()) if self.is_held else (opaque, makers)
        job = seal((self.blocks.steps, makers, measure, merge))
        # A binary tree with n leaves, whose root is 1, has them at n to 2n − 1.
        first, task = len(self.blocks.blocks), delayed(_play)
        parts = [
            task(job, [first + k for k in hand], self._blocks_of(hand), *filter(_exists, own))
            for hand, *own in zip(self.hands, *kept, strict=True)
        ]
        return self.blocks.total(parts, merge)


def _exists(kept: Any) -> bool:
    return kept is not None


def _tables(steps: Sequence[Step], blocks: list[Any]) -> Iterator[Table]:
    return (reduce(lambda made, step: step(made), steps, block) for block in blocks)


def _make_each(job: Sealed, blocks: list[Any]) -> list[Any]:
    steps, make = job.value
    return [make(table) for table in _tables(steps, blocks)]


def _play(job: Sealed, places: list[int], blocks: list[Any], *kept: list[Any]) -> tuple[Any, int]:
    steps, makers, measure, merge = job.value
    results = (
        measure(place, table, *own, *(make(table) for make in makers))
        for place, table, *own in zip(places, _tables(steps, blocks), *kept, strict=True)
    )
    return weighed(reduce(merge, results))
