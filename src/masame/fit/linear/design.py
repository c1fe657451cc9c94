"""The rows of a linear model, wherever they are, and the passes that every learner starts with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

from masame.data.cells import Floats
from masame.data.schema import Schema
from masame.data.table import Table
from masame.data.threads import thread_count
from masame.fit.linear.block import Block
from masame.fit.linear.census import Census
from masame.fit.linear.coding import Coding
from masame.fit.linear.moments import Centred, Moments, merge_roots, triangle_of
from masame.fit.linear.settings import LinearSettings
from masame.fit.linear.survey import MOST_DIRECT_TERMS, Survey, census_from

T = TypeVar("T")

_LEAST_ABSORBED_TERMS = 64
_MOST_GROUP_CELLS = 20_000_000


class Rows(Protocol):
    """A table in blocks, which need not fit in memory together."""

    @property
    def schema(self) -> Schema: ...

    @property
    def survey(self) -> Survey | None:
        """What is known already, and so needs no pass."""

    @property
    def class_totals(self) -> Floats:
        """The weight of each class."""

    def reduce(self, measure: Callable[[Table], T], merge: Callable[[T, T], T]) -> T:
        """Measure each block, and merge the results, earlier with later, in a fixed order.

        Every block has this schema, at least one row, and no row of zero weight. The functions
        and their results can be pickled, and `merge` does not change its arguments.
        """
        ...


class Blocks:
    """Passes over the rows as `convert` leaves them. Rows in memory are converted once.

    `convert` gives None for a block of which no row is left.
    """

    def __init__(self, rows: Table | Rows, convert: Callable[[Table], Any]) -> None:
        self.rows, self.convert = rows, convert

    def reduce(self, measure: Callable[[Any], T], merge: Callable[[T, T], T]) -> T:
        if isinstance(self.rows, Table):
            return measure(self.whole)
        return self.rows.reduce(partial(_after, self.convert, measure), partial(_either, merge))

    def then(self, convert: Callable[[Any], Any]) -> "Blocks":
        if isinstance(self.rows, Table):
            return Blocks(self.rows, lambda _: convert(self.whole))
        return Blocks(self.rows, partial(_after, self.convert, convert))

    @cached_property
    def whole(self) -> Any:
        assert isinstance(self.rows, Table)
        return self.convert(self.rows)


def _after(first: Callable[[Any], Any], second: Callable[[Any], Any], value: Any) -> Any:
    return None if (converted := first(value)) is None else second(converted)


def _either(merge: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else merge(a, b)


@dataclass(frozen=True, eq=False)
class Design:
    """The terms, their moments, and the means to make further passes over them."""

    blocks: Blocks
    coding: Coding
    moments: Moments
    centred: Centred
    is_sparse: bool

    @property
    def n_terms(self) -> int:
        """The written ones, which come before the targets in the moments."""
        return len(self.moments.centre) - len(self.coding.target_scale)

    @cached_property
    def root(self) -> Floats:
        """A root of the centred cross-products of [terms, targets], from a pass of QR."""
        return self.blocks.reduce(partial(triangle_of, centres=self.centred.centres), merge_roots)


def prepare(
    rows: Table | Rows,
    settings: LinearSettings,
    *,
    penalized: bool = False,
    absorb: bool = False,
    convert: Callable[[Table], Table | None] | None = None,
) -> Design:
    """One pass for a dense table of ordinary numbers; two if it needs a census first."""
    tables = Blocks(rows, convert or _unchanged)
    # Blocks elsewhere are already measured side by side, so each gets one thread by default.
    threads = thread_count(settings.n_jobs or (None if isinstance(rows, Table) else 1))
    sparse, width = isinstance(rows, Table) and rows.is_sparse, len(rows.schema.columns)
    survey = None if isinstance(rows, Table) or convert else rows.survey
    if not sparse and not any(rows.schema.level_counts) and (survey is None or survey.moments):
        blocks = tables.then(partial(Block.of, coding=None, threads=threads))
        moments = (survey and survey.moments) or _moments(blocks, width, 1, sparse=False)
        if (census := census_from(moments, width)) is not None:
            coding = Coding.of(rows.schema, census, settings, penalized=penalized)
            return Design(blocks, coding, moments, moments.centred(settings.fit_intercept), False)
    count = partial(Census.of, threads=threads)
    census = survey.census if survey else tables.reduce(count, Census.merge)
    coding = Coding.of(rows.schema, census, settings, penalized=penalized)
    if absorb and settings.fit_intercept:
        grouped = coding.absorbing(_LEAST_ABSORBED_TERMS)
        cells = grouped.n_written * grouped.n_groups
        if grouped.n_written <= MOST_DIRECT_TERMS and cells <= _MOST_GROUP_CELLS:
            coding = grouped
    sparse = sparse or coding.n_written > 4 * width
    blocks = tables.then(partial(Block.of, coding=coding, threads=threads))
    moments = _moments(blocks, coding.n_written, coding.n_groups, sparse)
    return Design(blocks, coding, moments, moments.centred(settings.fit_intercept), sparse)


def present(rows: Table | Rows) -> Table | Rows:
    """A row of weight zero is an absent row."""
    return rows.without_weightless() if isinstance(rows, Table) else rows


def _unchanged(table: Table) -> Table:
    return table


def _moments(blocks: Blocks, terms: int, groups: int, sparse: bool) -> Moments:
    counted = blocks.rows if isinstance(blocks.rows, Table) else blocks.rows.survey
    wide = counted is not None and counted.n_rows <= terms
    diagonal_only = (sparse and terms > MOST_DIRECT_TERMS) or (wide and groups == 1)
    measure = partial(Moments.of, groups=groups, diagonal_only=diagonal_only)
    return blocks.reduce(measure, Moments.merge)
