"""What each distinct cell of a text column could be, before anything is decided."""

from functools import cached_property

import polars as pl

from masame.data.files.dates import ORDERS, by_format, parse_dates
from masame.data.files.numbers import CODE, TWO_WAYS, is_mark, parse_numbers, tidied

_GLANCE = 400


class Survey:
    """A column of trimmed text, and the file's number for each of its rows.

    Parsing is done once for each distinct cell, and `spread` carries results back to the rows.
    """

    def __init__(self, cells: pl.Series, rows: pl.Series, date_format: str | None) -> None:
        self.name, self.cells, self.rows = cells.name, cells, rows
        self._date_format = date_format

    @cached_property
    def plain(self) -> pl.Series | None:
        """The column as numbers, if it needs no thought: no signs, marks, codes or doubt."""
        cells = self.cells
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count():
            return None if cells.str.contains(CODE).any() else whole
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count() or values.is_nan().any():
            return None
        settled = cells.str.contains(".", literal=True) & ~cells.str.contains(TWO_WAYS)
        return values if settled.any() else None

    @cached_property
    def is_text_at_a_glance(self) -> bool:
        """Spares a long column of words the parsers: they could not win most of it."""
        present = self.cells.drop_nulls()
        tidy = tidied(present.sample(_GLANCE, seed=0) if len(present) > _GLANCE else present)
        return (tidy.str.contains("[0-9]") | is_mark(tidy)).sum() <= len(tidy) / 3

    @cached_property
    def _tally(self) -> pl.DataFrame:
        return self.cells.drop_nulls().to_frame("cell").group_by("cell", maintain_order=True).len()

    @property
    def distinct(self) -> pl.Series:
        return self._tally["cell"]

    @cached_property
    def tidy(self) -> pl.Series:
        return tidied(self.distinct)

    @cached_property
    def marks(self) -> pl.Series:
        return is_mark(self.tidy)

    @cached_property
    def numbers(self) -> pl.DataFrame:
        return parse_numbers(self.tidy)

    @cached_property
    def is_number(self) -> pl.Series:
        return self.numbers["."].is_not_null() | self.numbers[","].is_not_null()

    @cached_property
    def dates(self) -> pl.DataFrame:
        return parse_dates(self.tidy)

    @cached_property
    def formatted(self) -> pl.Series | None:
        """The cells that follow --date-format, if most do."""
        if self._date_format is None:
            return None
        moments = by_format(self.tidy, self._date_format)
        return moments if self.is_mostly(moments.is_not_null()) else None

    @cached_property
    def is_date(self) -> pl.Series:
        any_order = pl.any_horizontal(pl.col(list(ORDERS)).is_not_null())
        is_time = pl.col("dateless") & pl.col("time").is_not_null()
        return self.dates.select(any_order | is_time).to_series()

    def rows_with(self, chosen: pl.Series) -> int:
        """The number of rows that hold the chosen distinct cells."""
        return int(self._tally["len"].filter(chosen).sum())

    def is_mostly(self, chosen: pl.Series) -> bool:
        return self.rows_with(chosen) > self.rows_with(~self.marks) / 2

    def first(self, chosen: pl.Series) -> tuple[int, str]:
        """The row and the text of the first of the chosen distinct cells."""
        cell = self.distinct.filter(chosen)[0]
        return self.rows.filter(self.cells == cell)[0], cell

    def spread(self, values: pl.Series) -> pl.Series:
        return self.cells.replace_strict(
            self.distinct, values, default=None, return_dtype=values.dtype
        )
