"""Linear trees: a few leaves, each with a short equation. docs/linear-trees.md gives the method."""

from masame.fit.linear_tree.learner import SAMPLE_ROWS, fit_in_passes, fit_linear_tree
from masame.fit.linear_tree.settings import LinearTreeSettings

__all__ = ["SAMPLE_ROWS", "LinearTreeSettings", "fit_in_passes", "fit_linear_tree"]
