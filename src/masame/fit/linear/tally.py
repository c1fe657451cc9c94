"""All that least squares needs to remember of the rows so far."""

from dataclasses import dataclass, replace

import numpy as np

from masame.data.cells import Floats
from masame.fit.linear.coding import Coding
from masame.fit.linear.design import Design
from masame.fit.linear.factor import Factor
from masame.fit.linear.moments import Moments
from masame.fit.linear.refinement import Solution
from masame.fit.linear.settings import LeastSquaresSettings


@dataclass(frozen=True, eq=False)
class Tally:
    """`root` is a root of the cross-products of [terms, targets].

    They are about the mean if `is_centred`, and otherwise about zero.
    """

    coding: Coding
    moments: Moments
    root: Floats
    is_centred: bool

    @classmethod
    def after_fit(
        cls, design: Design, factor: Factor, solution: Solution, settings: LeastSquaresSettings
    ) -> "Tally":
        root, count = factor.root, design.n_terms
        if len(root) == count:  # Cholesky stops at the terms; what they leave of a target is next.
            explained = np.einsum("ij,ij->j", factor.projected, factor.projected)
            unconstrained = np.maximum(design.centred.totals[count:] - explained, 0)
            left = unconstrained if settings.positive else solution.residual_squares
            root = np.vstack([root, np.concatenate([np.zeros(count), np.sqrt(left)])])
        moments = replace(design.moments, products=None)
        return cls(design.coding, moments, root, bool(settings.fit_intercept))
