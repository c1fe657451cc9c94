"""The kinds of equation that validation chooses among."""

import math
from typing import NamedTuple

from masame._core import LeafRecipe
from masame.fit.linear_tree.sample import Sample
from masame.fit.linear_tree.settings import LinearTreeSettings

LEAST_LEAF_WEIGHT = 10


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
        width, least = len(sample.exponents), settings.min_samples_leaf
        columns = width if settings.max_terms is None else min(settings.max_terms, width)
        rows = math.ceil(least * len(sample.weights)) if isinstance(least, float) else least or 1
        # A row tells about a fifth as much of a log odds as it does of a number.
        ridge = self.ridge / (5 if sample.table.schema.is_classification else 1)
        return LeafRecipe(
            max_columns=0 if self == CONSTANT else columns,
            max_hinges=self.hinges,
            ridge=ridge,
            toll=0 if self == CONSTANT else self.toll,
            min_rows=min(rows, len(sample.weights)),
            min_weight=LEAST_LEAF_WEIGHT if least is None else 0,
        )

    def neighbours(self) -> list["Style"]:
        """The same, shrunk more and shrunk less."""
        return [
            Style(self.hinges, self.ridge * 4, self.toll * 0.7),
            self._replace(ridge=self.ridge / 4),
        ]


CONSTANT = Style(hinges=0, ridge=1, toll=math.inf)
PLAIN = Style(hinges=0, ridge=5, toll=10)  # for a few clear slopes, or none
SHRUNK = Style(hinges=0, ridge=30, toll=0.4)  # for many faint ones
BENT = Style(hinges=2, ridge=10, toll=1.2)
