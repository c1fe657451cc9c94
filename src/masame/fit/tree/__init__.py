"""Decision trees: binary CART with exact splits."""

from masame.fit.tree.learner import fit_tree
from masame.fit.tree.settings import TreeSettings

__all__ = ["TreeSettings", "fit_tree"]
