"""A tree while it grows on the client, and its arrays."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from masame import _core
from masame.data.cells import Floats
from masame.model.nodes import LEAF, Nodes


@dataclass(eq=False)
class Bud:
    """`center` is near its mean. It has `statistics` once a pass has seen it.

    `subtree` is what one worker made of it, if it was small enough for that.
    """

    rows: int
    depth: int
    center: float
    parent: "Bud | None" = field(default=None, repr=False)
    statistics: Floats | None = None
    weight: float = 0.0
    impurity: float = 0.0
    value: Sequence[float] = (0.0,)
    split: _core.Split | None = None
    children: list["Bud"] = field(default_factory=list)
    subtree: Nodes | None = None

    @property
    def sibling(self) -> "Bud":
        assert self.parent is not None
        return self.parent.children[self is self.parent.children[0]]

    def divide(self, split: _core.Split) -> None:
        self.split = split
        sizes = split.rows_left, self.rows - split.rows_left
        self.children = [Bud(rows, self.depth + 1, self.value[0], self) for rows in sizes]


def depth_first(root: Bud, among: set[Bud] | None = None) -> list[Bud]:
    buds, stack = [], [root]
    while stack:
        buds.append(stack.pop())
        stack += [child for child in buds[-1].children[::-1] if among is None or child in among]
    return buds


def best_first(root: Bud, leaves: int) -> list[Bud]:
    """The buds that the splits known so far give, in the order of their birth."""
    born, queue = [root], [(_lateness(root), 0)] if root.split else []
    while queue and len(born) < 2 * leaves - 1:
        for child in born[heapq.heappop(queue)[1]].children:
            if child.split:
                heapq.heappush(queue, (_lateness(child), len(born)))
            born.append(child)
    return born


def _lateness(bud: Bud) -> float:
    """As in core/tree/grow.cpp, gains that agree to 32 bits are ties, which go to the older."""
    if bud.split is None or bud.split.gain <= 2**-40 * bud.weight * bud.impurity:
        return 0
    fraction, exponent = math.frexp(bud.split.gain)
    return -math.ldexp(math.floor(fraction * 2**33 + 0.5), exponent - 33)


def nodes_of(buds: Sequence[Bud], *, with_values: bool = True) -> Nodes:
    """Numbered in this order. A bud whose children are not listed is a leaf."""
    number, count = {}, 0
    for bud in buds:
        number[bud] = count
        count += len(bud.subtree) if bud.subtree else 1
    parts = [
        _grafted(bud.subtree, number[bud]) if bud.subtree else _single(bud, number) for bud in buds
    ]
    names = [f.name for f in fields(Nodes) if with_values or f.name != "value"]
    arrays: dict[str, Any] = {n: np.concatenate([part[n] for part in parts]) for n in names}
    arrays["level_start"] = np.concatenate([[0], np.cumsum(arrays["level_start"])])
    arrays.setdefault("value", np.zeros((count, 1)))
    return Nodes(**arrays)


def _single(bud: Bud, number: dict[Bud, int]) -> dict[str, Any]:
    """Here and in `_grafted`, `level_start` holds counts of levels."""
    split = bud.split if bud.children and bud.children[0] in number else None
    left, right = (number[child] for child in bud.children) if split else (LEAF, LEAF)
    levels = split.levels if split else []
    entries = {
        **{"feature": split.column if split else LEAF, "left": left, "right": right},
        **{n: getattr(split, n, 0) for n in ("threshold", "below", "above", "missing_left")},
        **{n: getattr(bud, n) for n in ("rows", "weight", "impurity", "value")},
        "level_start": len(levels),
    }
    return {name: [entry] for name, entry in entries.items()} | {"levels": levels}


def _grafted(subtree: Nodes, first: int) -> dict[str, Any]:
    arrays = {f.name: getattr(subtree, f.name) for f in fields(Nodes)}
    for side in ("left", "right"):
        arrays[side] = np.where(arrays[side] == LEAF, LEAF, arrays[side] + first)
    return arrays | {"level_start": np.diff(subtree.level_start)}
