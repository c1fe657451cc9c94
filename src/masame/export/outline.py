"""Which nodes of a tree are shown, and in what order."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from masame.model.model import Model
from masame.model.nodes import LEAF


class Outline:
    """A branch ends at a leaf, at `max_depth`, or with `simplify` where all below it agree."""

    def __init__(self, model: Model, max_depth: int | None = None, simplify: bool = False) -> None:
        self._nodes = nodes = model.nodes
        self._ends = nodes.feature == LEAF
        if max_depth is not None:
            self._ends |= nodes.depth >= whole_number("max_depth", max_depth, least=0)
        if simplify and model.schema.is_classification:
            self._ends |= _unanimous(model)

    def is_end(self, node: int) -> bool:
        return bool(self._ends[node])

    def walk(self) -> Iterator[tuple[int, int]]:
        """Each shown node and its depth: a split, its left branch, then its right."""
        stack = [(0, 0)]
        while stack:
            node, depth = stack.pop()
            yield node, depth
            if not self._ends[node]:
                stack.append((int(self._nodes.right[node]), depth + 1))
                stack.append((int(self._nodes.left[node]), depth + 1))

    def hidden_leaves(self, node: int) -> int:
        """How many leaves are folded into this end: 0 if it is one itself."""
        splits, layer = 0, np.array([node])
        while len(layer := layer[self._nodes.feature[layer] != LEAF]):
            splits += len(layer)
            layer = np.concatenate([self._nodes.left[layer], self._nodes.right[layer]])
        return splits + 1 if splits else 0


def _unanimous(model: Model) -> NDArray[np.bool_]:
    """The nodes below which every leaf is a constant with the node's own commonest class."""
    nodes, shares = model.nodes, model.per_output(model.nodes.value)
    parts = shares if isinstance(shares, list) else [shares]
    winners = np.column_stack([part.argmax(axis=1) for part in parts]).tolist()
    agreed = np.diff(model.terms.start) == 0
    for node in np.flatnonzero(nodes.feature != LEAF)[::-1].tolist():
        children = (nodes.left[node], nodes.right[node])
        agreed[node] = all(agreed[child] and winners[child] == winners[node] for child in children)
    return agreed


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
