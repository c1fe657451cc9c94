"""The user's rows as a picture needs them: encoded, thinned, and placed along an axis."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from numpy.typing import NDArray

from masame.data.cells import Floats
from masame.data.columns import match_labels
from masame.data.notes import listed, no_such_column
from masame.data.schema import Column, Schema
from masame.data.target import read_target
from masame.model.model import Model, as_model
from masame.plot.style import INK, class_colour, class_marker, name_ticks

MOST_POINTS = 3000
_MOST_LEVEL_TICKS = 30
_MOST_DENSE_CELLS = 10**8


@dataclass(frozen=True)
class Rows:
    """Dense encoded inputs, and one number or class position for each if the target is known."""

    values: Floats
    truth: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[Any] | slice) -> "Rows":
        return Rows(self.values[rows], None if self.truth is None else self.truth[rows])


def read_model(fitted: Any, feature_names: Any = None, class_names: Any = None) -> Model:
    return as_model(fitted).renamed(feature_names, class_names)


def read_rows(fitted: Any, X: Any, y: Any) -> Rows:
    """Read under the model's own names and labels, whatever the picture will call them."""
    model = as_model(fitted)
    values = model.encode(X)
    if not values.shape[0]:
        raise ValueError("X has no rows to draw.")
    return rows_of(values, None if y is None else read_truth(model.schema, y, values.shape[0]))


def rows_of(values: Any, truth: NDArray[Any] | None) -> Rows:
    """A sparse matrix too large to make dense is sampled."""
    if isinstance(values, np.ndarray):
        return Rows(values, truth)
    kept = thinned(values.shape[0], max(_MOST_DENSE_CELLS // values.shape[1], 1))
    return Rows(values[kept].toarray(), None if truth is None else truth[kept])


def read_truth(schema: Schema, y: Any, rows: int) -> NDArray[Any]:
    require_one_target(schema)
    outputs, target, _ = read_target(y, rows, schema.is_classification)
    if len(outputs) > 1:
        raise ValueError(f"y has {len(outputs)} columns, but the model predicts one.")
    if not schema.is_classification:
        return target[:, 0]
    labels = outputs[0].classes
    codes = match_labels(labels, schema.outputs[0].classes)
    if unknown := [name for name, code in zip(labels, codes, strict=True) if code < 0]:
        known = listed(schema.outputs[0].classes)
        raise ValueError(f"y holds {listed(unknown)}, but the model's classes are {known}.")
    return np.array(codes)[target[:, 0]]


def require_one_target(schema: Schema) -> None:
    if len(schema.outputs) > 1:
        raise ValueError(
            f"This shows one target, and the model has {len(schema.outputs)}. Fit a model to each."
        )


def position_of(schema: Schema, feature: Any) -> int:
    """A column by name or by index."""
    if isinstance(feature, str):
        if feature not in schema.names:
            raise no_such_column(feature, schema.names, "X")
        return schema.names.index(feature)
    count = len(schema.columns)
    if not isinstance(feature, Integral) or not -count <= int(feature) < count:
        raise ValueError(f"{feature!r} is not the name or index of one of the {count} columns.")
    return int(feature) % count


def thinned(count: int, most: int = MOST_POINTS, *extremes: NDArray[Any]) -> NDArray[np.intp]:
    """A repeatable sample of positions, with the ends of each of `extremes` sure to be in it."""
    if count <= most:
        return np.arange(count)
    ends = [np.argpartition(values, (10, -10))[np.r_[:10, -10:0]] for values in extremes]
    sample = np.random.default_rng(0).choice(count, most - 20 * len(ends), replace=False)
    return np.unique(np.concatenate([sample, *ends]))


def thinned_by_class(codes: NDArray[Any], most: int = MOST_POINTS) -> NDArray[np.intp]:
    """A sample in which no class is lost, however rare."""
    if len(codes) <= most:
        return np.arange(len(codes))
    order = np.random.default_rng(0).permutation(len(codes))
    sizes = np.bincount(codes)
    rare = order[sizes[codes[order]] * most < 10 * len(codes)]
    rare = rare[np.argsort(codes[rare], kind="stable")]
    rank = np.arange(len(rare)) - np.searchsorted(codes[rare], codes[rare])
    return np.union1d(order[:most], rare[rank < 10][:most])


def typical(column: Column, values: Floats) -> float:
    """A value that occurs: the commonest level, or the median."""
    present = values[np.isfinite(values) & ((values >= 0) | (not column.is_category))]
    if not len(present):
        return np.nan
    if column.is_category:
        return float(np.bincount(present.astype(np.intp)).argmax())
    return float(np.quantile(present, 0.5, method="lower"))


def typical_row(schema: Schema, values: Floats) -> Floats:
    sample = values[thinned(len(values), 100_000)]
    return np.array([typical(column, sample[:, j]) for j, column in enumerate(schema.columns)])


@dataclass(frozen=True)
class Scale:
    """One column along one axis. Levels, and false and true, each get a cell of width 1."""

    column: Column
    low: float
    high: float

    @classmethod
    def of(cls, column: Column, values: Floats, margin: float = 0.05) -> "Scale":
        scale = cls(column, 0, 1)
        if scale.levels:
            return replace(scale, low=-0.5, high=len(scale.levels) - 0.5)
        present = values[np.isfinite(values)]
        low, high = (float(present.min()), float(present.max())) if len(present) else (0, 0)
        reach = margin * (high - low) or abs(high) * 0.05 or 0.5
        return cls(column, low - reach, high + reach)

    @property
    def levels(self) -> tuple[Any, ...]:
        return (False, True) if self.column.kind == "boolean" else self.column.levels

    def edges(self, count: int) -> Floats:
        return np.linspace(self.low, self.high, (len(self.levels) or count) + 1)

    def centres(self, count: int) -> Floats:
        edges = self.edges(count)
        return (
            np.arange(len(self.levels), dtype=float)
            if self.levels
            else edges[1:] / 2 + edges[:-1] / 2
        )

    def places(self, values: Floats, seed: int = 0) -> Floats:
        """Where points go: spread within a level's cell, and nowhere for an unseen level."""
        if not self.levels:
            return values
        spread = np.random.default_rng(seed).uniform(-0.3, 0.3, len(values))
        return np.where(values >= 0, values + spread, np.nan)

    def mark(self, axis: Any, most_ticks: int = 7) -> None:
        """Set the axis's limits, and write its ticks as the column's values are written."""
        getattr(axis.axes, f"set_{axis.axis_name}lim")(self.low, self.high)
        if self.levels:
            step = -(-len(self.levels) // _MOST_LEVEL_TICKS)
            name_ticks(axis, range(0, len(self.levels), step), self.levels[::step], 20)
        elif self.column.kind in ("date", "datetime"):
            shift = dates.date2num(np.datetime64("1970-01-01"))  # Zero, unless the user moved it.
            moments = dates.num2date([self.low + shift, self.high + shift])
            locator = dates.AutoDateLocator(minticks=2, maxticks=max(most_ticks, 6))
            ticks = np.array(locator.tick_values(*moments))
            ticks = ticks[(ticks >= self.low + shift) & (ticks <= self.high + shift)]
            name_ticks(axis, (ticks - shift).tolist(), _date_texts(dates.num2date(ticks)))
        elif self.column.kind == "time":
            axis.set_major_formatter(lambda x, _: f"{x // 3600:02.0f}:{x % 3600 // 60:02.0f}")
            if self.high - self.low > 3 * 3600:
                hours = np.ceil((self.high - self.low) / 3600 / most_ticks)
                axis.set_major_locator(ticker.MultipleLocator(3600 * hours))
        else:
            plain_numbers(axis, most_ticks)


def _date_texts(moments: list[Any]) -> list[str]:
    """ISO dates, cut short where every tick would end alike."""
    texts = [moment.strftime("%Y-%m-%d %H:%M:%S") for moment in moments]
    for ending in (":00", " 00:00", "-01", "-01"):
        if not all(text.endswith(ending) for text in texts):
            break
        texts = [text.removesuffix(ending) for text in texts]
    return texts


class _GroupedDigits(ticker.ScalarFormatter):
    """30,000,000, where matplotlib would write 3 and hide 1e7 in a corner."""

    def __init__(self) -> None:
        super().__init__(useOffset=False, useMathText=False)
        self.set_powerlimits((-5, 10))

    def __call__(self, x: float, pos: int | None = None) -> str:
        text = super().__call__(x, pos)
        wide = 1e4 <= max(map(abs, self.axis.get_view_interval())) < 1e10  # type: ignore[union-attr]
        return self.fix_minus(f"{x:z,.0f}") if wide and "." not in text else text


def plain_numbers(axis: Any, most_ticks: int = 7) -> None:
    largest = max(map(abs, axis.get_view_interval()))
    long = axis.axis_name == "x" and 1e5 <= largest < 1e10
    count = max(most_ticks // 2 + 1, 2) - (largest >= 1e7) if long else most_ticks
    axis.set_major_locator(ticker.MaxNLocator(count, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_GroupedDigits())


def point_style(count: int) -> dict[str, Any]:
    """Points shrink and fade as they crowd."""
    crowding = float(np.clip(np.log10(max(count, 1) / 150) / 1.3, 0, 1))
    return {"s": 24 - 18 * crowding, "alpha": 0.9 - 0.35 * crowding, "linewidths": 0}


def scatter_classes(ax: Any, x: Floats, y: Floats, codes: NDArray[Any], size: float = 1) -> None:
    """Shape repeats what colour says, and the rarest class is drawn on top."""
    style = point_style(len(x))
    style |= {"s": style["s"] * size, "linewidths": style["s"] * size / 60, "edgecolors": INK}
    present, counts = np.unique(codes, return_counts=True)
    for k in present[np.argsort(-counts, kind="stable")][:100]:
        own = codes == k
        ax.scatter(x[own], y[own], color=class_colour(k), marker=class_marker(k), zorder=3, **style)
