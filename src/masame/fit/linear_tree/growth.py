"""Best-first growth. Several trees grow in step, so that their work fills every thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from masame._core import Leaf, LeafRecipe, LeafSplit
from masame.fit.linear_tree.sample import Rows, Sample

SCANNED_COLUMNS = 5
FITTED_SPLITS = 2
SPLIT_LENGTH = 3  # lines of text: two conditions and one more intercept
ROOT_ROUNDS = 6


@dataclass(eq=False)
class Node:
    rows: Rows
    leaf: Leaf
    depth: int = 0


@dataclass(frozen=True, eq=False)
class Division:
    """A node's split, with an equation fitted on either side."""

    node: Node
    recipe: LeafRecipe
    split: LeafSplit
    left: Node
    right: Node

    @property
    def gain(self) -> float:
        """The fall in the loss, less what noise would have gained, and the price of the text."""
        parent, sides = self.node.leaf, (self.left.leaf, self.right.leaf)
        noise = sum(side.noise * side.weight for side in sides) / parent.weight
        after = sum(side.loss + side.penalty / 2 + side.noise * side.complexity for side in sides)
        longer = sum(side.length for side in sides) + SPLIT_LENGTH - parent.length
        after += self.recipe.price(parent.loss) * longer
        return (
            parent.loss
            + noise * (parent.complexity - self.split.search - self.recipe.split_toll)
            - after
        )


@dataclass(eq=False)
class Tree:
    """`divisions` are in the order made. `offers` has each searched leaf's best, if any pays."""

    recipe: LeafRecipe
    root: Node
    divisions: list[Division] = field(default_factory=list)
    offers: dict[Node, Division | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.leaves = [self.root]
        self._reprice()

    def divide(self, division: Division) -> None:
        self.leaves.remove(division.node)
        self.leaves += [division.left, division.right]
        self.divisions.append(division)
        self.offers.pop(division.node, None)
        self._reprice()

    def _reprice(self) -> None:
        self.recipe = self.recipe.in_tree(sum(node.leaf.loss for node in self.leaves))


def plant(sample: Sample, jobs: Sequence[tuple[Rows, LeafRecipe]]) -> list[Tree]:
    """Trees of one leaf."""
    fits = [(rows, recipe, None, None, ROOT_ROUNDS) for rows, recipe in jobs]
    pairs = zip(jobs, sample.core.fit(fits, sample.threads), strict=True)
    return [Tree(recipe, Node(rows, leaf)) for (rows, recipe), leaf in pairs]


def grow_by_one(sample: Sample, trees: Sequence[Tree], max_depth: int | None) -> bool:
    """Make each tree's best division. False if no tree has one left."""
    fresh = [
        (tree, node)
        for tree in trees
        for node in tree.leaves
        if node not in tree.offers and node.depth != max_depth
    ]
    found = _best_divisions(sample, [(node, tree.recipe) for tree, node in fresh])
    for tree, node in fresh:
        tree.offers[node] = found.get(node)
    growing = [tree for tree in trees if any(tree.offers.values())]
    for tree in growing:
        tree.divide(max(filter(None, tree.offers.values()), key=lambda offer: offer.gain))
    return bool(growing)


def finish(sample: Sample, tree: Tree) -> Tree:
    """Flatten the stretches of bent slopes that do not pay. The tree cannot grow after this."""
    for node in tree.leaves:
        node.leaf = sample.core.flatten(node.leaf, tree.recipe)
    return tree


def replant(
    sample: Sample, jobs: Sequence[tuple[Rows, LeafRecipe]], patterns: Sequence[list[Division]]
) -> list[Tree]:
    """Trees with the splits of `patterns`, fitted to other rows or by another recipe."""
    trees = plant(sample, jobs)
    twins = [
        {old[0].node: tree.root} if old else {} for old, tree in zip(patterns, trees, strict=True)
    ]
    for step in range(max(map(len, patterns))):
        plans, owners = [], {}
        for tree, twin, pattern in zip(trees, twins, patterns, strict=True):
            if step < len(pattern) and (node := twin.get(pattern[step].node)):
                plans.append((node, tree.recipe, pattern[step].split, pattern[step]))
                owners[node] = tree, twin, pattern[step]
        for division in _settle(sample, _fit_sides(sample, plans, 2)):
            tree, twin, old = owners[division.node]
            tree.divide(division)
            twin |= {old.left: division.left, old.right: division.right}
    return trees


def _best_divisions(
    sample: Sample, jobs: Sequence[tuple[Node, LeafRecipe]]
) -> dict[Node, Division]:
    """Each node's shortlisted splits get a rough fit, and the best of them a thorough one."""
    searches = [(node.leaf, recipe, SCANNED_COLUMNS) for node, recipe in jobs]
    shortlists = zip(jobs, sample.core.shortlist(searches, sample.threads), strict=True)
    plans = [(*job, split, None) for job, splits in shortlists for split in splits[:FITTED_SPLITS]]
    best: dict[Node, Division] = {}
    for division in _fit_sides(sample, plans, 1):
        if division.gain > best.setdefault(division.node, division).gain:
            best[division.node] = division
    winners = [(d.node, d.recipe, _sharpened(sample, d), d) for d in best.values()]
    return {d.node: d for d in _settle(sample, _fit_sides(sample, winners, 2)) if d.gain > 0}


def _sharpened(sample: Sample, division: Division) -> LeafSplit:
    sides = division.left.leaf, division.right.leaf
    return sample.core.sharpen(division.split, *sides, division.recipe)


def _settle(sample: Sample, divisions: list[Division]) -> list[Division]:
    """Move each threshold and refit its sides in turn, until neither changes much."""
    settled = []
    for _ in range(3):
        moves = [(d.node, d.recipe, _sharpened(sample, d), d) for d in divisions]
        settled += [d for *_, split, d in moves if split.threshold == d.split.threshold]
        divisions = _fit_sides(sample, [move for move in moves if move[3] not in settled], 2)
    return settled + divisions


def _fit_sides(
    sample: Sample,
    plans: Sequence[tuple[Node, LeafRecipe, LeafSplit, Division | None]],
    rounds: int,
) -> list[Division]:
    """A plan's last part holds equations to start from. A split with too few rows is left out."""
    fits, kept = [], []
    for node, recipe, split, old in plans:
        left, right = sample.core.divide(split, node.rows)
        if min(len(left), len(right)) >= recipe.min_rows:
            fits.append((left, recipe, node.leaf, old.left.leaf if old else None, rounds))
            fits.append((right, recipe, node.leaf, old.right.leaf if old else None, rounds))
            kept.append((node, recipe, split, left, right))
    leaves, divisions = iter(sample.core.fit(fits, sample.threads)), []
    for node, recipe, split, *sides in kept:
        low, high = (Node(rows, next(leaves), node.depth + 1) for rows in sides)
        divisions.append(Division(node, recipe, split.midway(low.leaf, high.leaf), low, high))
    return divisions
