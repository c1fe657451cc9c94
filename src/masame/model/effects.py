"""A leaf's terms gathered by column: what each column adds to the equations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from masame.model.terms import TermKind, Terms

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Effect:
    """One column's part in one leaf. The last axis of each array runs over the equations.

    A present value of an ordered column adds Σ `slopes[k]` × clip(x, `lows[k]`, `highs[k]`), and
    a category's level `levels[k]` adds `steps[k]`. Other known levels add nothing. A gap adds
    `if_missing`, which is NaN where the equation needs a value; `fill` is the value that the
    slopes read in its place.
    """

    column: int
    lows: Floats
    highs: Floats
    slopes: Floats
    levels: NDArray[np.int32]
    steps: Floats
    if_missing: Floats
    if_unseen: Floats
    fill: float

    def levels_by_step(self, equation: int) -> dict[float, list[int]]:
        """The levels that share each step other than zero."""
        alike: dict[float, list[int]] = {}
        for level, step in zip(self.levels.tolist(), self.steps[:, equation].tolist(), strict=True):
            if step:
                alike.setdefault(step, []).append(level)
        return alike


def effects_of(terms: Terms, node: int) -> list[Effect]:
    """One for each column that the node reads, in the order of its terms."""
    by_column: dict[int, list[int]] = {}
    for term in terms.of_node(node):
        by_column.setdefault(int(terms.column[term]), []).append(term)
    return [_effect(terms, column, np.array(own)) for column, own in by_column.items()]


@np.errstate(over="ignore", invalid="ignore")
def _effect(terms: Terms, column: int, own: NDArray[np.intp]) -> Effect:
    sloped, stepped = (own[terms.kind[own] == kind] for kind in (TermKind.VALUE, TermKind.LEVEL))
    levels, position = np.unique(terms.level[stepped], return_inverse=True)
    steps = np.zeros((len(levels), terms.coefficient.shape[1]))
    np.add.at(steps, position, terms.coefficient[stepped])
    # Of several clamps that hold one fill, the one that it lies inside keeps it unchanged.
    fills = terms.if_missing[sloped]
    inside = fills[(terms.low[sloped] < fills) & (fills < terms.high[sloped])]
    return Effect(
        column,
        terms.low[sloped],
        terms.high[sloped],
        terms.coefficient[sloped],
        levels,
        steps,
        (terms.if_missing[own, None] * terms.coefficient[own]).sum(axis=0),
        (terms.if_unseen[own, None] * terms.coefficient[own]).sum(axis=0),
        float([*inside, *fills, np.nan][0]),
    )
