"""What a linear learner can take from the pass that first reads a table's parts."""

import math
from dataclasses import dataclass, replace

import numpy as np

from masame.data.schema import Schema
from masame.data.table import Table
from masame.fit.linear.block import Block
from masame.fit.linear.census import Census
from masame.fit.linear.moments import Moments

# Up to this many terms, cross-products are quick to factor whatever the data is like.
MOST_DIRECT_TERMS = 1500


@dataclass(frozen=True, eq=False)
class Survey:
    """`moments` are there only where the columns are the terms, which no other part can change."""

    n_rows: int
    census: Census
    moments: Moments | None

    @classmethod
    def of(cls, table: Table) -> "Survey":
        width = len(table.schema.columns)
        if width <= MOST_DIRECT_TERMS and not any(table.schema.level_counts):
            moments = Moments.of(Block.of(table, None, 1))
            if (census := census_from(moments, width)) is not None:
                return cls(table.n_rows, census, moments)
        return cls(table.n_rows, Census.of(table, 1), None)

    def under(self, old: Schema, new: Schema) -> "Survey":
        return replace(self, census=self.census.under(old, new))

    def merge(self, other: "Survey") -> "Survey":
        moments = self.moments and other.moments and self.moments.merge(other.moments)
        return Survey(self.n_rows + other.n_rows, self.census.merge(other.census), moments)


def census_from(moments: Moments, count: int) -> Census | None:
    """What the moments of unchanged columns tell, unless a gap or an extreme spoiled them."""
    if not math.isfinite(moments.bulk.sum()):
        return None
    weight, lows, highs = moments.weight, moments.lows, moments.highs
    reach, gaps = np.maximum(-lows[count:], highs[count:]), np.zeros(count, bool)
    present, sums = np.full(count, weight), moments.mean[:count] * weight
    census = Census(weight, lows[:count], highs[:count], gaps, present, sums, {}, reach)
    return None if census.has_extremes else census
