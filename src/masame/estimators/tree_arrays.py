"""A fitted tree under the array names of scikit-learn's `tree_`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from masame.model.model import Model
from masame.model.nodes import LEAF

_UNDEFINED = -2


@dataclass(frozen=True, eq=False)
class TreeArrays:
    """Read-only. A split on a category has a `threshold` of NaN: `export_text` shows its levels."""

    _model: Model

    @property
    def node_count(self) -> int:
        return len(self._model.nodes)

    @property
    def capacity(self) -> int:
        return self.node_count

    @property
    def n_leaves(self) -> int:
        return self._model.n_leaves

    @property
    def max_depth(self) -> int:
        return int(self._model.nodes.depth.max())

    @property
    def n_features(self) -> int:
        return len(self._model.schema.columns)

    @property
    def n_outputs(self) -> int:
        return len(self._model.schema.outputs)

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array([max(len(output.classes), 1) for output in self._model.schema.outputs])

    @property
    def max_n_classes(self) -> int:
        return int(self.n_classes.max())

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        return _read_only(self._model.nodes.left, np.intp)

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return _read_only(self._model.nodes.right, np.intp)

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        feature = self._model.nodes.feature
        return _read_only(np.where(feature == LEAF, _UNDEFINED, feature), np.intp)

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        nodes = self._model.nodes
        cuts = np.where(np.diff(nodes.level_start) > 0, np.nan, nodes.threshold)
        return _read_only(np.where(nodes.feature == LEAF, _UNDEFINED, cuts), np.float64)

    @property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return self._model.nodes.missing_left.view(np.uint8)

    @property
    def impurity(self) -> NDArray[np.float64]:
        return self._model.nodes.impurity

    @property
    def n_node_samples(self) -> NDArray[np.int64]:
        return self._model.nodes.rows

    @property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        return self._model.nodes.weight

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """Nodes × outputs × classes, padded with zeros where an output has fewer classes."""
        used = np.arange(self.max_n_classes) < self.n_classes[:, None]
        value = np.zeros((self.node_count, *used.shape))
        value[:, used] = self._model.nodes.value
        return _read_only(value, np.float64)

    def compute_node_depths(self) -> NDArray[np.intp]:
        """The root counts as 1, as in scikit-learn."""
        return self._model.nodes.depth + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        nodes = self._model.nodes
        remaining = nodes.weight[nodes.leaves] / nodes.weight[0] @ nodes.impurity[nodes.leaves]
        shares = np.array(self._model.record.importances)
        return shares if normalize else shares * (nodes.impurity[0] - remaining)

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeArrays, (self._model,)


def _read_only(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    copy: NDArray[Any] = array.astype(dtype)
    copy.flags.writeable = False
    return copy
