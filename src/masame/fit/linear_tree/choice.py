"""Validation chooses the style of the equations, their shrinkage and the number of leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from masame._core import LeafRecipe
from masame.data.cells import Floats
from masame.fit.linear_tree.growth import SPLIT_LENGTH, Tree, finish, grow_by_one, plant, replant
from masame.fit.linear_tree.sample import Rows, Sample
from masame.fit.linear_tree.settings import LinearTreeSettings
from masame.fit.linear_tree.styles import BENT, CONSTANT, PLAIN, SHARP, SHRUNK, Style

Folds = Sequence[tuple[Rows, Rows]]

PATIENCE = 4
SMALL_LOSS = 0.005  # of R² or Brier skill
# These three are in held-out rows' worth of error.
LEAF_TOLL = 2
SIZE_TOLL = 0.05
LUCKY_ROWS = 6


@dataclass(frozen=True, eq=False)
class Candidate:
    """`errors` has one entry per held-out row. `size` is how much there is to read."""

    run: "Run"
    leaves: int
    errors: Floats
    error: float
    size: float


class Run:
    """One style's trees, one on each fold, and their held-out errors at each size so far."""

    def __init__(self, style: Style, trees: list[Tree], sample: Sample, folds: Folds) -> None:
        self.style, self.trees, self._sample = style, trees, sample
        self._tests = [test for _, test in folds]
        self.weights = sample.weights[np.concatenate(self._tests)]
        self._held = [{tree.root: test} for tree, test in zip(trees, self._tests, strict=True)]
        self._errors = [
            sample.core.errors(root.leaf, held[root]) for held in self._held for root in held
        ]
        self.candidates: list[Candidate] = []
        self._record()

    def score_new_divisions(self) -> None:
        for step in range(len(self.candidates) - 1, max(len(t.divisions) for t in self.trees)):
            for fold, tree in enumerate(self.trees):
                if step < len(tree.divisions):
                    self._divide(fold, step)
            self._record()

    def has_hope(self, rival: float, leaves: int, max_leaves: int) -> bool:
        """Whether more leaves could still bring this style down to the rival's error."""
        errors = [candidate.error for candidate in self.candidates]
        if len(errors) < leaves or leaves - 1 - np.argmin(errors) >= PATIENCE:
            return False
        if leaves < 4:
            return True
        pace = max(errors[-3] - errors[-1], 0) / 2 if self.style.is_strict else 0
        return min(errors) - pace * (max_leaves - leaves) / 3 <= 1.03 * rival

    def _divide(self, fold: int, step: int) -> None:
        core, held, division = self._sample.core, self._held[fold], self.trees[fold].divisions[step]
        sides = core.divide(division.split, held.pop(division.node))
        for child, rows in zip((division.left, division.right), sides, strict=True):
            held[child] = rows
            self._errors[fold][np.searchsorted(self._tests[fold], rows)] = core.errors(
                child.leaf, rows
            )

    def _record(self) -> None:
        errors = np.concatenate(self._errors)
        error = float((errors * self.weights).sum() / self.weights.sum())
        size = sum(SPLIT_LENGTH + node.leaf.length for held in self._held for node in held) / len(
            self._held
        )
        leaves = len(self.candidates) + 1
        self.candidates.append(Candidate(self, leaves, errors, error, size + 2 * self.style.hinges))


def grow_chosen(sample: Sample, folds: Folds, settings: LinearTreeSettings) -> Tree:
    """The tree that validation asks for, on all of the sample. Without folds, a plain equation."""
    every = np.arange(len(sample.weights), dtype=np.uint32)
    if not folds:
        return plant(sample, [(every, PLAIN.recipe(settings, sample))])[0]
    runs = _grow_styles(sample, folds, settings)
    if len(folds) > 1:
        runs += _vary_shrinkage(min(runs, key=_least_error), sample, folds, settings)
    if sample.table.schema.is_classification and settings.max_terms != 0:
        # Otherwise the ridge blurs a sharp boundary, and splits are made only to escape it.
        runs += _runs(
            [SHARP], plant(sample, _jobs([SHARP], sample, folds, settings)), sample, folds
        )
    chosen = _simplest_of_best([candidate for run in runs for candidate in run.candidates])
    job = every, chosen.run.style.recipe(settings, sample)
    if len(folds) == 1 and len(folds[0][0]) > 0.7 * len(every):
        # These very splits were tested, and on nearly all the rows.
        pattern = chosen.run.trees[0].divisions[: chosen.leaves - 1]
        return finish(sample, replant(sample, [job], [pattern])[0])
    [tree] = plant(sample, [job])
    while len(tree.leaves) < chosen.leaves and grow_by_one(sample, [tree], settings.max_depth):
        pass
    return finish(sample, tree)


def _grow_styles(sample: Sample, folds: Folds, settings: LinearTreeSettings) -> list[Run]:
    """Each style, grown for as long as it has hope."""
    styles = [CONSTANT] if settings.max_terms == 0 else [CONSTANT, PLAIN, SHRUNK, BENT]
    runs = _runs(styles, plant(sample, _jobs(styles, sample, folds, settings)), sample, folds)
    growing = runs
    for leaves in range(2, settings.max_leaves + 1):
        if not grow_by_one(sample, [t for run in growing for t in run.trees], settings.max_depth):
            break
        for run in growing:
            run.score_new_divisions()
        rival = min(map(_least_error, runs))
        growing = [run for run in growing if run.has_hope(rival, leaves, settings.max_leaves)]
    return runs


def _vary_shrinkage(
    best: Run, sample: Sample, folds: Folds, settings: LinearTreeSettings
) -> list[Run]:
    """The best trees again, with the same splits."""
    if best.style.is_strict:
        return []
    styles = best.style.neighbours()
    steps = min(best.candidates, key=lambda candidate: candidate.error).leaves + 1
    patterns = [tree.divisions[:steps] for tree in best.trees] * len(styles)
    trees = replant(sample, _jobs(styles, sample, folds, settings), patterns)
    return _runs(styles, trees, sample, folds)


def _jobs(
    styles: list[Style], sample: Sample, folds: Folds, settings: LinearTreeSettings
) -> list[tuple[Rows, LeafRecipe]]:
    return [(train, style.recipe(settings, sample)) for style in styles for train, _ in folds]


def _runs(styles: list[Style], trees: list[Tree], sample: Sample, folds: Folds) -> list[Run]:
    waiting = iter(trees)
    runs = [Run(style, list(islice(waiting, len(folds))), sample, folds) for style in styles]
    for run in runs:
        run.score_new_divisions()
    return runs


def _least_error(run: Run) -> float:
    return min(candidate.error for candidate in run.candidates)


def _simplest_of_best(candidates: list[Candidate]) -> Candidate:
    """The best candidate, or a smaller strict one that validation cannot tell from it.

    The best of many is lucky. So a strict candidate may trail it by two standard errors of their
    paired differences, as long as that is a small loss of score, or no more than a few rows' luck.
    The constant guess, which comes first, has had no luck at all, and may trail by twice the rows.
    """
    weights, guess = candidates[0].run.weights, candidates[0]
    count = weights.sum()
    best = min(
        candidates, key=lambda c: c.error * (count + SIZE_TOLL * c.size + LEAF_TOLL * c.leaves)
    )

    def is_as_good(candidate: Candidate) -> bool:
        gap = candidate.error - best.error
        if gap <= 1e-12 * guess.error:
            return True
        std_error = math.sqrt((weights * (candidate.errors - best.errors - gap) ** 2).sum()) / count
        luck = (2 if candidate is guess else 1) * LUCKY_ROWS * best.error / count
        allowed = min(2 * std_error, SMALL_LOSS * guess.error + luck)
        return candidate.run.style.is_strict and gap <= allowed

    return min(filter(is_as_good, candidates), key=lambda c: (c.size, c.leaves))
