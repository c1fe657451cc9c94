"""The kinds of equation that validation chooses among."""

import math
from typing import NamedTuple

from masame._core import LeafRecipe
from masame.fit.linear_tree.sample import Sample
from masame.fit.linear_tree.settings import LinearTreeSettings

LEAST_LEAF_WEIGHT = 10
LOOSE_SPLIT_TOLL = 3
LINE_SHARE = 4e-4  # of the tree's loss, which each line of its text must save


class Style(NamedTuple):
    """`ridge` is the pull toward the parent's coefficients, in rows' worth of evidence. `toll` is
    what a coefficient must gain to stay, in units of the noise: 10 is a t-value of about 3."""

    hinges: int
    ridge: float
    toll: float

    @property
    def is_strict(self) -> bool:
        return self.toll >= PLAIN.toll

    def recipe(self, settings: LinearTreeSettings, sample: Sample) -> LeafRecipe:
        width = len(sample.exponents)
        columns = width if settings.max_terms is None else min(settings.max_terms, width)
        # A row tells about a fifth as much of a log odds as it does of a number.
        ridge = self.ridge / (5 if sample.table.schema.is_classification else 1)
        # The best of many idle columns gains about twice the log of their number.
        toll = max(self.toll, 5 + 2 * math.log(width)) if self.is_strict else self.toll
        return LeafRecipe(
            max_columns=0 if self == CONSTANT else columns,
            max_hinges=self.hinges,
            ridge=ridge,
            toll=0 if self == CONSTANT else toll,
            split_toll=PLAIN.toll + math.log(width) if self.is_strict else LOOSE_SPLIT_TOLL,
            min_rows=min(settings.least_rows(len(sample.weights)), len(sample.weights)),
            min_weight=LEAST_LEAF_WEIGHT if settings.min_samples_leaf is None else 0,
            line_share=LINE_SHARE,
        )

    def neighbours(self) -> list["Style"]:
        """The same, shrunk more and shrunk less."""
        return [
            Style(self.hinges, self.ridge * 4, self.toll * 0.7),
            self._replace(ridge=self.ridge / 4),
        ]


CONSTANT = Style(hinges=0, ridge=1, toll=math.inf)  # for steps, or no signal at all
PLAIN = Style(hinges=0, ridge=2, toll=10)  # for a few clear slopes, or none
SHARP = Style(hinges=0, ridge=0.02, toll=10)  # for classes that one plane all but separates
SHRUNK = Style(hinges=0, ridge=30, toll=0.4)  # for many faint ones
BENT = Style(hinges=2, ridge=10, toll=1.2)
