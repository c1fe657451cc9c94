"""Validation chooses the style of the equations, their shrinkage and the number of leaves."""
# mypy: ignore-errors
# ruff: noqa

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from masame._core import LeafRecipe
from masame.data.cells import Floats
from masame.fit.linear_tree.growth import Node, Tree, fit_roots, grow_by_one
from masame.fit.linear_tree.sample import Rows, Sample
from masame.fit.linear_tree.settings import LinearTreeSettings

C = dict(
    z=0.5,
    patience=3,
    min_weight=10,
    rr=[(0, 10, 8), (2, 10, 2), (0, 40, 0.5)],
    rc=[(0, 1, 8), (2, 2, 1.5), (0, 10, 0.5)],
    verbose=0,
)


class Style(NamedTuple):
    hinges: int
    ridge: float
    toll: float
    constant: bool = False


@dataclass(frozen=True, eq=False)
class Candidate:
    style: Style
    leaves: int
    errors: Floats
    score: float
    size: float


class Trial:
    """A tree grown on a fold's training rows, and the error of each of its test rows."""

    def __init__(self, sample: Sample, tree: Tree, test: Rows) -> None:
        self.sample, self.tree, self.test = sample, tree, test
        self.errors = sample.core.errors(tree.root.leaf, test)
        self._held = {tree.root: test}

    def catch_up(self) -> None:
        for node in self.tree.divided[len(self._held) - 1 :]:
            division = node.division
            sides = self.sample.core.divide(division.split, self._held.pop(node))
            for child, rows in zip((division.left, division.right), sides, strict=True):
                self._held[child] = rows
                self.errors[np.searchsorted(self.test, rows)] = self.sample.core.errors(
                    child.leaf, rows
                )


def recipe_of(style: Style, settings: LinearTreeSettings, sample: Sample) -> LeafRecipe:
    width, least = len(sample.exponents), settings.min_samples_leaf
    columns = (
        0
        if style.constant
        else min(width if settings.max_terms is None else settings.max_terms, width)
    )
    rows = math.ceil(least * len(sample.weights)) if isinstance(least, float) else least or 1
    return LeafRecipe(
        columns,
        style.hinges,
        style.ridge,
        style.toll,
        min(rows, 2**31),
        C["min_weight"] if least is None else 0,
    )


def grow_chosen(
    sample: Sample, folds: Sequence[tuple[Rows, Rows]], settings: LinearTreeSettings
) -> Tree:
    styles = [Style(0, 1, 1, True)] + [
        Style(*s) for s in C["rc" if sample.table.schema.is_classification else "rr"]
    ]
    depth = math.inf if settings.max_depth is None else settings.max_depth
    best = None
    if folds:
        weights = np.concatenate([sample.weights[test] for _, test in folds])
        recipes = [recipe_of(style, settings, sample) for style in styles]
        roots = iter(fit_roots(sample, [(train, r) for r in recipes for train, _ in folds]))
        runs = {
            s: [Trial(sample, Tree(r, next(roots), depth), test) for _, test in folds]
            for s, r in zip(styles, recipes)
        }
        found = {s: [] for s in styles}
        for leaves in range(1, settings.max_leaves + 1):
            for style, trials in runs.items():
                for trial in trials:
                    trial.catch_up()
                errors = np.concatenate([t.errors for t in trials])
                size = np.mean([sum(3 + len(n.leaf.terms) for n in t.tree.leaves) for t in trials])
                found[style].append(
                    Candidate(style, leaves, errors, (errors * weights).sum() / weights.sum(), size)
                )
            for style in list(runs):
                scores = [c.score for c in found[style]]
                stale = len(scores) - 1 - np.argmin(scores) >= C["patience"]
                rival = min(c.score for cs in found.values() for c in cs)
                if style.constant or stale or (leaves >= 4 and min(scores) > 1.03 * rival + 1e-4):
                    del runs[style]
            if leaves == settings.max_leaves or not grow_by_one(
                sample, [t.tree for ts in runs.values() for t in ts]
            ):
                break
        if C["verbose"]:
            for s, cs in found.items():
                print(s, " ".join(f"{c.score:.4f}" for c in cs))
        best = _simplest_of_best([c for cs in found.values() for c in cs], weights)
    style, leaves = (best.style, best.leaves) if best else (styles[1], 1)
    C["chosen"] = style
    recipe = recipe_of(style, settings, sample)
    tree = Tree(
        recipe,
        fit_roots(sample, [(np.arange(len(sample.weights), dtype=np.uint32), recipe)])[0],
        depth,
    )
    while len(tree.leaves) < leaves and grow_by_one(sample, [tree]):
        pass
    return tree


def _simplest_of_best(candidates: list[Candidate], weights: Floats) -> Candidate:
    best = min(candidates, key=lambda c: c.score)

    def near(candidate: Candidate) -> bool:
        gap = candidate.score - best.score
        spread = (
            math.sqrt((weights * (candidate.errors - best.errors - gap) ** 2).sum()) / weights.sum()
        )
        return gap <= C["z"] * spread + 1e-12

    return min(filter(near, candidates), key=lambda c: (c.size, c.leaves))
