"""Draws the README's picture: python examples/penguin_tree.py docs/images/penguins.png

The data is the Palmer penguins of Horst, Hill and Gorman (2020), released under CC0.
"""

import sys
from pathlib import Path

import masame

penguins = masame.read_table(Path(__file__).parent / "penguins.csv")
X, y = penguins.drop("species"), penguins["species"]
tree = masame.DecisionTreeClassifier(max_leaf_nodes=5).fit(X, y)

ax = masame.plot.tree(tree, X, y)
ax.figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "penguins.png", dpi=170)
