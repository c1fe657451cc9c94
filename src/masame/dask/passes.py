"""The passes that a tree makes over the blocks, and what the workers keep between them."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from masame.dask import shards
from masame.dask.graphs import Sealed, opaque
from masame.dask.partitions import Partitions
from masame.data.cells import Floats
from masame.data.table import Table


class Passes:
    """Where the workers hold the rows, they also keep their bins and this level's deal."""

    def __init__(
        self, blocks: Partitions, rules: shards.Rules, binners: NDArray[np.uint8], *, keep: bool
    ) -> None:
        self.blocks, self.rules, self.binners, self._keep = blocks, rules, binners, keep
        self._deals: Sequence[Delayed] = ()

    def follow(self, route: shards.Route) -> None:
        """The passes that come next are about this route's slots."""
        self._deals = self._aside(route.deal)

    def totals(self, slots: list[int], centers: dict[int, float]) -> shards.Totals:
        measure = partial(shards.total_up, self.rules, slots, centers)
        merge = partial(shards.merge_totals, bool(self.rules.classes))
        asides = [self._deals, self._bins] if centers else [self._deals]
        return self.blocks.reduce(partial(_with_asides, measure), merge, *asides)

    def groups(self, looks: dict[int, shards.Look]) -> list[Floats]:
        measure = partial(shards.group_rows, self.rules, looks)
        merge = partial(shards.merge_groups, [look.parts == 0 for look in looks.values()])
        return self.blocks.reduce(partial(_with_asides, measure), merge, self._deals)

    @cached_property
    def _bins(self) -> Sequence[Delayed]:
        return self._aside(partial(shards.binned, self.binners))

    def _aside(self, make: Callable[[Table], Any]) -> Sequence[Delayed]:
        """For each block, what `make` made of it, or else `make`, to be run in each pass."""
        if self._keep:
            return dask.persist(*self.blocks.map(make))
        return [opaque(make)] * len(self.blocks.sizes)


def _with_asides(measure: Callable[..., Any], table: Table, *asides: Any) -> Any:
    return measure(table, *(own.value(table) if isinstance(own, Sealed) else own for own in asides))
