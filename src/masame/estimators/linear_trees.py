"""Small trees with an equation in each leaf."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from masame.estimators.base import Classifier, Estimator, Regressor
from masame.fit.linear_tree import LinearTreeSettings
from masame.model.model import Model


class _LinearTree(Estimator):
    """The parameters are limits. Within them, validation inside `fit` chooses size and shrinkage.

    Parameters
    ----------
    max_leaves : int, default=16
        The most leaves.
    max_terms : int or None, default=12
        The most columns in one leaf's equation. A category counts once, as does a bent slope.
    max_depth : int or None, default=None
        The most conditions on the way to a leaf.
    min_samples_leaf : int, float or None, default=None
        The fewest rows in a leaf, or their share. None asks for ten rows' worth of weight.
    categorical_features : list of names, positions or booleans, default=None
        Columns to treat as categories, besides those that hold text.
    cv : int, splitter, list of (train, test) index pairs, or None, default=None
        The folds of all validation in `fit`. None is five folds, fewer of which are used as the
        table grows.
    random_state : int, NumPy generator or None, default=None
        Deals the folds. None is the same as 0.
    n_jobs : int or None, default=None
        Threads. None is every core that the process may use. The model does not depend on it.
    """

    _settings_type = LinearTreeSettings
    _several_outputs = False
    _takes_sparse = False

    def __init__(
        self,
        *,
        max_leaves: int = 16,
        max_terms: int | None = 12,
        max_depth: int | None = None,
        min_samples_leaf: int | float | None = None,
        categorical_features: Any = None,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_leaves = max_leaves
        self.max_terms = max_terms
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.categorical_features = categorical_features
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def get_n_leaves(self) -> int:
        return self._model.n_leaves

    def get_n_terms(self) -> int:
        """All non-zero coefficients, intercepts aside."""
        return self._model.n_terms

    def get_depth(self) -> int:
        return int(self._model.nodes.depth.max())

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The leaf that each row reaches, numbered as in `explain`."""
        return self._answer(Model.leaves, X)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the change in predictions when it alone is shuffled."""
        return np.array(self._model.record.importances)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LinearTreeRegressor(_LinearTree, Regressor):
    __doc__ = f"A small tree with a short equation in each leaf.\n\n    {_LinearTree.__doc__}"


class LinearTreeClassifier(_LinearTree, Classifier):
    __doc__ = f"A small tree with a logistic regression in each leaf.\n\n    {_LinearTree.__doc__}"
