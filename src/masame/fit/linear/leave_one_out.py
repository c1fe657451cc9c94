"""Ridge's exact leave-one-out residuals, for many penalties at once.

Leaving out a row turns its residual e into e / (1 − h), where the leverage h is the share of
its own target in its fitted value. With U and s the left singular vectors and the singular values
of the centred terms, a penalty α adds Σ U²α / (s² + α) to the unpenalised 1 − h, and likewise to
e. Nothing there cancels, however small α is.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from masame.data.cells import Floats
from masame.data.table import Table
from masame.fit.linear.block import Block
from masame.fit.linear.design import Design, prepare
from masame.fit.linear.factor import EPSILON, by_cholesky, by_root, graded_svd
from masame.fit.linear.moments import Moments, merge_roots
from masame.fit.linear.ridge import RidgeFit, solve_ridge
from masame.fit.linear.settings import COLLINEAR, RidgeSettings
from masame.fit.linear.solvers import needs_iteration

MOST_DECOMPOSED = 5000
_Pieces = Iterator[tuple[slice, Floats]]


class LeaveOneOut:
    """The table has no row of zero weight."""

    def __init__(self, table: Table, settings: RidgeSettings, alphas: Floats) -> None:
        self.table, self.settings, self.alphas = table, settings, alphas
        self.design = prepare(table, settings, penalized=True)

    def residuals(self) -> _Pieces:
        """Some rows, and their √weight × residual: rows × targets × penalties."""
        design, unit = self.design, self.design.coding.target_scale[:, None]
        if not needs_iteration(design):
            pieces = _by_spectrum(design, self.alphas, *_spectrum(design))
        elif (grouped := self._grouped()) is not None:
            pieces = _by_groups(grouped, self.alphas)
        else:
            pieces = _by_eigenvalues(design, self.alphas)
        return ((rows, residuals / unit) for rows, residuals in pieces)

    def fit(self, alpha: float | Floats) -> RidgeFit:
        return solve_ridge(self.design, replace(self.settings, alpha=alpha))

    def _grouped(self) -> Design | None:
        design = prepare(self.table, self.settings, penalized=True, absorb=True)
        return design if design.coding.absorbed >= 0 else None


def _spectrum(design: Design) -> tuple[Floats, Floats, Floats]:
    """The map from centred terms to U, then s and Uᵀ × targets, in the directions that vary."""
    count, scale = design.n_terms, design.coding.scale
    factor = by_cholesky(design, COLLINEAR)
    root = design.root if factor is None else factor.root
    left, values, right = graded_svd(root[:, :count] / scale)
    right = right / scale[:, None]
    real = values > COLLINEAR * np.abs(right * design.moments.sizes[:count, None]).sum(axis=0)
    real[design.moments.rows - bool(design.centred.inverse_weights[0]) :] = False
    return right[:, real] / values[real], values[real], left[:, real].T @ root[:, count:]


def _by_spectrum(
    design: Design, alphas: Floats, to_basis: Floats, values: Floats, projected: Floats
) -> _Pieces:
    block, count = design.blocks.whole, design.n_terms
    for rows, centred in block.centred(design.centred.centres):
        basis, own = centred[:, :count] @ to_basis, block.weights_of(rows)
        own = own * design.centred.inverse_weights[0]
        yield rows, _left_out(basis, values, projected, centred[:, count:], own, alphas)


def _left_out(
    basis: Floats, values: Floats, projected: Floats, targets: Floats, own: Floats, alphas: Floats
) -> Floats:
    """`own` is the intercept's leverage."""
    with np.errstate(over="ignore"):
        shrunk = alphas / (values[:, None] ** 2 + alphas)
    lost = np.einsum("jk,ja->jka", projected, np.column_stack([-np.ones(len(values)), shrunk]))
    changes = np.tensordot(basis, lost, 1)
    residuals, squares = targets + changes[:, :, 0], basis * basis
    slack = 1 - own - squares.sum(axis=1)
    pinned = slack < 1e-9  # Unpenalised, the fit passes through such a row: the rest is rounding.
    slack[pinned], residuals[pinned] = 0, 0
    slack = np.maximum(slack[:, None] + squares @ shrunk, np.finfo(np.float64).tiny)
    return (residuals[:, :, None] + changes[:, :, 1:]) / slack[:, None, :]


def _by_eigenvalues(design: Design, alphas: Floats) -> _Pieces:
    """For sparse terms, from the smaller of XᵀX and XXᵀ."""
    block, count, centred = design.blocks.whole, design.n_terms, design.centred
    if min(count, len(block)) > MOST_DECOMPOSED:
        raise ValueError(
            f"Exact leave-one-out takes at most {MOST_DECOMPOSED:,} rows or sparse terms, and this "
            f"has {len(block):,} rows and {count:,} terms. Pass cv=5."
        )
    if count <= len(block):
        products = Moments.of(block).centred(bool(centred.inverse_weights[0])).products
        assert products is not None
        values, right = _eigen_roots(products[:count, :count])
        to_basis = right / values
        yield from _by_spectrum(
            design, alphas, to_basis, values, to_basis.T @ products[:count, count:]
        )
        return
    every, centre = slice(0, len(block)), centred.centres[0]
    weights, along = block.weights_of(every), block.terms @ centre[:count]
    kernel = (block.terms @ block.terms.T).toarray() - along - along[:, None]
    root = np.sqrt(weights)[:, None]
    values, basis = _eigen_roots((kernel + centre[:count] @ centre[:count]) * root * root.T)
    targets, own = (block.targets - centre[count:]) * root, weights * centred.inverse_weights[0]
    yield every, _left_out(basis, values, basis.T @ targets, targets, own, alphas)


def _eigen_roots(square: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(square)
    real = values > len(values) * EPSILON * values[-1]
    return np.sqrt(values[real]), vectors[:, real]


def _by_groups(design: Design, alphas: Floats) -> _Pieces:
    """For a category of many levels, whose coefficients can be eliminated one by one.

    A level of weight w takes up the share w / (w + α) of its mean residual. What remains is ridge
    on rows that are centred that far toward their level's mean, and the rest of the way toward a
    common mean.
    """
    block: Block = design.blocks.whole
    count, means, weights = (
        design.n_terms,
        design.centred.centres,
        1 / design.centred.inverse_weights,
    )
    penalty = design.coding.scale[design.coding.written] ** 2
    found = np.empty((len(block), means.shape[1] - count, len(alphas)))
    for a, alpha in enumerate(alphas):
        rest = np.append(1, alpha / (weights[1:] + alpha))  # The reference level has no term.
        pull = weights * rest
        apart = means - pull @ means / pull.sum()
        root = merge_roots(design.root, apart * np.sqrt(pull)[:, None])
        factor = by_root(root, design.moments.sizes[:count], COLLINEAR, alpha * penalty)
        own, slopes = (1 - rest) / weights + rest**2 / pull.sum(), factor.start()
        for rows, centred in block.centred(means - rest[:, None] * apart):
            z = centred[:, :count] @ factor.whitener
            leverage = block.weights_of(rows) * own[block.groups_of(rows)] + (z * z).sum(axis=1)
            residuals = centred[:, count:] - centred[:, :count] @ slopes.T
            found[rows, :, a] = residuals / (1 - leverage)[:, None]
    yield slice(0, len(block)), found
