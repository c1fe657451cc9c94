"""Best-first growth. Several trees grow in step, so that their work fills every thread."""
# mypy: ignore-errors
# ruff: noqa

from collections.abc import Sequence
from dataclasses import dataclass, field

from masame._core import Leaf, LeafRecipe, LeafSplit
from masame.fit.linear_tree.sample import Rows, Sample

K = dict(
    scan=6,
    tried=2,
    root_rounds=6,
    trial_rounds=1,
    final_rounds=2,
    sharpen=2,
    split_toll=4.0,
    pen=1.0,
    cx=1.0,
    look=0,
)


@dataclass(eq=False)
class Node:
    """`division` is the best one found. It is part of the tree only once the tree has made it."""

    rows: Rows
    leaf: Leaf
    depth: int = 0
    division: "Division | None" = None
    searched: bool = False


@dataclass(eq=False)
class Division:
    split: LeafSplit
    left: Node
    right: Node
    gain: float


@dataclass(eq=False)
class Tree:
    """`divided` holds the inner nodes in the order in which they were split."""

    recipe: LeafRecipe
    root: Node
    max_depth: float
    divided: list[Node] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.leaves = [self.root]


def fit_roots(sample: Sample, jobs: Sequence[tuple[Rows, LeafRecipe]]) -> list[Node]:
    fits = [(rows, recipe, None, None, K["root_rounds"]) for rows, recipe in jobs]
    leaves = sample.core.fit(fits, sample.threads)
    return [Node(rows, leaf) for (rows, _), leaf in zip(jobs, leaves, strict=True)]


def grow_by_one(sample: Sample, trees: Sequence[Tree]) -> bool:
    """Make each tree's best division. False if no tree has one left."""
    fresh = [
        (node, tree.recipe)
        for tree in trees
        for node in tree.leaves
        if not node.searched and node.depth < tree.max_depth
    ]
    _find_divisions(sample, fresh)
    grown = False
    for tree in trees:
        offers = [(node, node.division) for node in tree.leaves if node.division]
        if offers:
            node, division = max(offers, key=lambda offer: offer[1].gain)
            tree.leaves.remove(node)
            tree.leaves += [division.left, division.right]
            tree.divided.append(node)
            grown = True
    return grown


@dataclass(eq=False)
class _Trial:
    node: Node
    recipe: LeafRecipe
    split: LeafSplit
    division: Division | None = None


def _find_divisions(sample: Sample, jobs: Sequence[tuple[Node, LeafRecipe]]) -> None:
    searches = [(node.leaf, recipe, K["scan"]) for node, recipe in jobs]
    shortlists = sample.core.shortlist(searches, sample.threads)
    rivals = [
        [_Trial(node, recipe, split) for split in splits[: K["tried"]]]
        for (node, recipe), splits in zip(jobs, shortlists, strict=True)
    ]
    _fit_sides(sample, [trial for trials in rivals for trial in trials], K["trial_rounds"])
    winners = [max(trials, key=lambda t: t.division.gain) for trials in rivals if trials]
    unsettled = winners
    for round in range(K["sharpen"]):
        moved = []
        for t in unsettled:
            split = sample.core.sharpen(
                t.split, t.division.left.leaf, t.division.right.leaf, t.recipe
            )
            if round == 0 or split.threshold != t.split.threshold:
                moved.append(t)
            t.split = split
        before = [t.division.gain for t in moved]
        _fit_sides(sample, moved, K["final_rounds"])
        unsettled = [
            t
            for t, b in zip(moved, before)
            if t.division.gain - b > 0.1 * (t.division.left.leaf.loss + t.division.right.leaf.loss)
        ]
    for trial in winners:
        if trial.division.gain > 0:
            trial.node.division = trial.division
    for node, _ in jobs:
        node.searched = True


def _fit_sides(sample: Sample, trials: Sequence[_Trial], rounds: int) -> None:
    fits = []
    for trial in trials:
        old = trial.division
        starts = (old.left.leaf, old.right.leaf) if old else (None, None)
        for rows, start in zip(
            sample.core.divide(trial.split, trial.node.rows), starts, strict=True
        ):
            fits.append((rows, trial.recipe, trial.node.leaf, start, rounds))
    fitted = zip(fits, sample.core.fit(fits, sample.threads), strict=True)
    for trial in trials:
        left, right = (
            Node(fit[0], leaf, trial.node.depth + 1) for fit, leaf in (next(fitted), next(fitted))
        )
        gain = _gain(trial.node.leaf, left.leaf, right.leaf, trial.split)
        trial.division = Division(trial.split, left, right, gain)


def _gain(parent: Leaf, left: Leaf, right: Leaf, split: LeafSplit) -> float:
    """The fall in the loss, less what the split and its terms would have gained on noise."""
    sides = left, right
    noise = sum(side.noise * side.weight for side in sides) / parent.weight
    after = sum(
        side.loss + K["pen"] * side.penalty + K["cx"] * side.noise * side.complexity
        for side in sides
    )
    return (
        parent.loss + noise * (K["cx"] * parent.complexity - split.search - K["split_toll"]) - after
    )
