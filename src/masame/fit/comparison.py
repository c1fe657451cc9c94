"""Every kind of model on the same folds, and the smallest that is as good as the best."""

import html
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from masame.data.notes import MasameWarning, note
from masame.data.table import Table
from masame.fit.checks import check_whole, seed_of
from masame.fit.folds import Fold, make_folds
from masame.fit.learners import ConstantSettings, fit_model
from masame.fit.roles import table_from_frame
from masame.fit.scores import TITLES
from masame.fit.validation import HeldOut, hold_out
from masame.model.model import Model

MODELS = ("constant", "linear", "tree", "linear-tree")
CALLED = {
    "constant": "constant guess",
    "linear": "linear model",
    "tree": "tree",
    "linear-tree": "linear tree",
}

# Called with the fits done, the fits in all, and the name of the model at hand.
Progress = Callable[[int, int, str], None]

# Skill is a share of the target's spread, so this margin for rounding has no units.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Candidate:
    """One kind of model: fitted on all rows, and held out. `notes` are that fit's warnings."""

    name: str
    model: Model
    held_out: HeldOut
    notes: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        """What there is to read: splits, leaves and coefficients."""
        return len(self.model.nodes) + self.model.n_terms

    @property
    def size_text(self) -> str:
        leaves, terms = self.model.n_leaves, self.model.n_terms
        parts = [f"{leaves:,} {'leaf' if leaves == 1 else 'leaves'}"]
        return ", ".join(parts + [f"{terms:,} term{'s' * (terms > 1)}"] * (terms > 0))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. `best`, `chosen`, `reason`, `models`, `table` and `to_dict` are public.

    `candidates` run from the highest held-out score to the lowest.
    """

    candidates: list[Candidate]
    n_folds: int

    @property
    def best(self) -> Model:
        """The chosen model, fitted on all rows."""
        return self.kept.model

    @property
    def chosen(self) -> str:
        """Its name: "constant", "linear", "tree" or "linear-tree"."""
        return self.kept.name

    @property
    def models(self) -> dict[str, Model]:
        """Every model by name, fitted on all rows."""
        return {candidate.name: candidate.model for candidate in self.candidates}

    @property
    def table(self) -> list[dict[str, Any]]:
        """One dict per model, best first. An undefined score is None."""
        return [self._record(candidate) for candidate in self.candidates]

    @property
    def reason(self) -> str:
        """Why that model, in one sentence."""
        kept, top = self.kept, self.candidates[0]
        start, metric = f"Kept the {CALLED[kept.name]}", TITLES[self.metric]
        if math.isnan(top.held_out.skill.value):
            return f"{start}: the target never varies in the held-out rows."
        if kept is not top:
            gap = top.held_out.skill - kept.held_out.skill
            return (
                f"{start}: it is the smallest model within one standard error of the best, the "
                f"{CALLED[top.name]} ({metric} lower by {gap.value:.3f} ± {gap.std_error:.3f})."
            )
        if (rival := self.best_smaller) is None:
            return f"{start}: it has the best held-out {metric}, and no other model is smaller."
        gap = kept.held_out.skill - rival.held_out.skill
        return (
            f"{start}: it has the best held-out {metric}, more than one standard error ahead of "
            f"any smaller model ({gap.value:.3f} ± {gap.std_error:.3f} over the "
            f"{CALLED[rival.name]})."
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything but the models, as data that JSON can hold."""
        return {
            "metric": self.metric,
            "folds": self.n_folds,
            "held_out_rows": len(self.kept.held_out.rows),
            "models": self.table,
            "chosen": self.chosen,
            "reason": self.reason,
        }

    @property
    def metric(self) -> str:
        return next(iter(self.candidates[0].held_out.scores))

    @property
    def kept(self) -> Candidate:
        """The smallest whose paired difference from the best is at most its standard error."""
        top = self.candidates[0].held_out.skill
        gaps = [(c, top - c.held_out.skill) for c in self.candidates]
        close = [c for c, gap in gaps if not gap.value > gap.std_error + _ROUNDING]
        return min(close, key=lambda c: (c.size, MODELS.index(c.name)))

    @property
    def best_smaller(self) -> Candidate | None:
        return next((c for c in self.candidates if c.size < self.kept.size), None)

    @property
    def caption(self) -> str:
        held_out = self.kept.held_out
        ways = ["later rows only"] * (held_out.table.times is not None)
        ways += ["each group kept together"] * (held_out.table.groups is not None)
        folds = ", ".join([f"{self.n_folds} fold{'s' * (self.n_folds > 1)}", *ways])
        return f"Held-out scores on {len(held_out.rows):,} rows ({folds}), ± one standard error"

    def cells(self) -> list[list[str]]:
        """The table as text: a header, then a row for each of `candidates`."""
        rows = [["model", *(TITLES[name] for name in self.kept.held_out.scores), "size"]]
        decimals = dict.fromkeys(TITLES, 3)
        if "mae" in self.kept.held_out.scores:
            decimals["mae"] = decimals_for(
                [c.held_out.scores["mae"].value for c in self.candidates]
            )
        for candidate in self.candidates:
            scores = candidate.held_out.scores
            texts = [fixed(score.value, decimals[name]) for name, score in scores.items()]
            texts[0] += f" ± {fixed(candidate.held_out.skill.std_error, 3)}"
            rows.append([candidate.name, *texts, candidate.size_text])
        return rows

    def __repr__(self) -> str:
        rows = self.cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        marks = [" "] + ["*" if c is self.kept else " " for c in self.candidates]
        lines = []
        for mark, (name, *figures, size) in zip(marks, rows, strict=True):
            middle = [text.rjust(width) for text, width in zip(figures, widths[1:], strict=False)]
            lines.append("  ".join([f"{mark} {name.ljust(widths[0])}", *middle, size]))
        return "\n".join([self.caption, *lines, self.reason])

    def _repr_html_(self) -> str:
        header, *rows = self.cells()
        lines = ["<tr>" + "".join(f"<th>{text}</th>" for text in header)]
        for candidate, row in zip(self.candidates, rows, strict=True):
            style = ' style="font-weight: bold"' * (candidate is self.kept)
            lines.append(f"<tr{style}>" + "".join(f"<td>{text}</td>" for text in row))
        table = f"<table><caption>{self.caption}</caption>{'</tr>'.join(lines)}</tr></table>"
        return f"{table}<p>{html.escape(self.reason)}</p>"

    def _record(self, candidate: Candidate) -> dict[str, Any]:
        held_out, model = candidate.held_out, candidate.model
        figures = {"score": held_out.skill.value, "std_error": held_out.skill.std_error}
        figures |= {name: score.value for name, score in held_out.scores.items()}
        return {
            "model": candidate.name,
            **{name: value if math.isfinite(value) else None for name, value in figures.items()},
            **{"leaves": model.n_leaves, "terms": model.n_terms, "size": candidate.size},
            "chosen": candidate is self.kept,
        }


def compare(
    frame: Any,
    target: str,
    *,
    task: str | None = None,
    features: Sequence[str] | None = None,
    drop: Sequence[str] = (),
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    categorical_features: Sequence[str] | None = None,
    cv: int = 5,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validate the constant guess, the linear model, the pruned tree and the linear tree.

    Print the result to see the table. Its `best` is the smallest model within one standard error
    of the highest score, fitted on all rows. `task` is "regression" or "classification", and is
    otherwise inferred. `weight`, `group` and `time` name columns: a group's rows stay in one fold,
    and with a time every model is tested on rows later than it learnt from.
    """
    check_whole("cv", cv, 2)
    table = table_from_frame(
        frame,
        target,
        task=task,
        features=features,
        drop=drop,
        weight=weight,
        group=group,
        time=time,
        categorical=categorical_features,
    )
    seed = seed_of(random_state)
    comparison = compare_table(table, candidates(table, seed=seed, n_jobs=n_jobs), cv=cv, seed=seed)
    for message in comparison.kept.notes:
        note(message)
    return comparison


def name_of(model: Model) -> str:
    """Which of `MODELS` it is."""
    return model.record.learner if model.record.learner in MODELS else "linear"


def candidates(
    table: Table, names: Sequence[str] = MODELS, *, seed: int = 0, n_jobs: int | None = None
) -> dict[str, Any]:
    """The settings that each named model has when nobody asks for others."""

    def settings(module: str, kind: str, **given: Any) -> Any:
        return getattr(import_module(f"masame.fit.{module}"), kind)(n_jobs=n_jobs, **given)

    def linear() -> Any:
        if table.schema.is_classification:  # A penalty on raw units would depend on those units.
            return settings("linear", "LogisticSettings", missing="mean", standardize=True)
        return settings("linear", "LeastSquaresSettings", missing="mean")

    makers: dict[str, Callable[[], Any]] = {
        "constant": ConstantSettings,
        "linear": linear,
        "tree": lambda: settings("tree", "TreeSettings", ccp_alpha="1se", random_state=seed),
        "linear-tree": lambda: settings("linear_tree", "LinearTreeSettings", random_state=seed),
    }
    return {name: makers[name]() for name in names}


def compare_table(
    table: Table,
    settings: Mapping[str, Any],
    *,
    cv: Any = 5,
    seed: int = 0,
    progress: Progress | None = None,
    fitted: Mapping[str, Model] | None = None,
    needed: Sequence[str] = (),
) -> Comparison:
    """`fitted` holds models already fitted on all rows. Each fit's warnings wait in its `notes`.

    A model that cannot be fitted is left out with a note, unless it is `needed`.
    """
    table.survey()  # Infinity is a fault of the table, and not of each model in turn.
    folds = make_folds(table, cv, seed)
    if sum(len(test) for _, test in folds) < 2:
        raise ValueError(
            f"The table has too few rows ({table.n_rows:,}) to hold some out for validation."
        )
    found, steps = [], len(folds) + 1
    for index, (name, own) in enumerate(settings.items()):
        counts = iter(range(index * steps, (index + 1) * steps + 1))
        step = _stepper(progress, counts, len(settings) * steps, name)
        try:
            found.append(_candidate(table, name, own, folds, step, (fitted or {}).get(name)))
        except ValueError as error:
            if name in needed or name == "constant":
                raise
            note(f"Left the {CALLED[name]} out of the comparison: {error}")
    found.sort(key=lambda c: -np.nan_to_num(c.held_out.skill.value))
    return Comparison(found, len(folds))


def decimals_for(values: Sequence[float]) -> int:
    """Enough decimals for four digits of the largest value."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    return max(0, 3 - math.floor(math.log10(largest))) if largest else 0


def fixed(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return "n/a"
    return f"{value:z,.{decimals}f}" if decimals < 9 and abs(value) < 1e12 else f"{value:.3e}"


def _stepper(
    progress: Progress | None, counts: Iterator[int], total: int, name: str
) -> Callable[[], None]:
    return lambda: progress(next(counts), total, name) if progress else None


def _candidate(
    table: Table,
    name: str,
    settings: Any,
    folds: list[Fold],
    step: Callable[[], None],
    model: Model | None,
) -> Candidate:
    step()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MasameWarning)
        model = model or fit_model(table, settings)
    step()
    notes = [str(warning.message) for warning in caught]
    return Candidate(name, model, hold_out(table, settings, folds, step), notes)
