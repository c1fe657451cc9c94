"""Fits a decision tree on partitions: weigh the classes, bin, grow, prune."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from masame import _core
from masame.dask.levels import Grower, Limits
from masame.dask.partitions import Partitions
from masame.dask.shards import Rules, binned
from masame.data.cells import Floats
from masame.data.schema import Schema
from masame.data.table import Table
from masame.fit.class_weights import with_class_weights
from masame.fit.tree.growing import Units
from masame.fit.tree.learner import tree_record
from masame.fit.tree.pruning import Pruner
from masame.fit.tree.settings import TreeSettings
from masame.model.model import Model
from masame.model.terms import Terms

MOST_ROWS = 2**32 - 1
_ROWS_FOR_BINS = 8192
_BOUNDED = (_core.Impurity.squared_error, _core.Impurity.gini, _core.Impurity.entropy)


def fit_tree(rows: Partitions, settings: TreeSettings) -> Model:
    grower, units = make_grower(rows, settings, Limits())
    nodes = grower.grow()
    if alpha := float(units.tamed_settings(settings).ccp_alpha):
        nodes = Pruner(nodes).pruned(alpha)
    schema = rows.census.ranged(rows.schema)
    record, nodes = tree_record(schema, nodes, settings), units.restored(nodes)
    return Model(schema, nodes, Terms.constant(nodes.value), "identity", record)


def pruning_path(rows: Partitions, settings: TreeSettings) -> tuple[Floats, Floats]:
    grower, units = make_grower(rows, settings, Limits())
    alphas, risks = Pruner(grower.grow()).path()
    return units.restored_impurity(alphas), units.restored_impurity(risks)


def make_grower(rows: Partitions, settings: TreeSettings, limits: Limits) -> tuple[Grower, Units]:
    census, schema = rows.census, rows.census.ranged(rows.schema)
    check_supported(settings, schema)
    if census.rows > MOST_ROWS:
        raise ValueError(f"X has {census.rows:,} rows, and a tree's limit is {MOST_ROWS:,}.")
    factors, weight, heaviest = _class_factors(rows, settings.class_weight), census.weight, 1.0
    if factors is not None:
        by_class = [census.class_weights[label] for label in schema.outputs[0].classes]
        weight, heaviest = float(factors @ by_class), factors.max()
        if not weight:
            raise ValueError("class_weight gives every row a weight of zero.")
    extremes = Table(schema, None, np.array([census.reach]), np.array([heaviest * census.heaviest]))
    units = Units(extremes, settings.impurity(schema))
    sample = rows.sample(_ROWS_FOR_BINS, 0)
    rules = Rules(
        schema,
        replace(units.tamed_settings(settings), random_state=None, cv=5),
        census.rows,
        math.ldexp(weight, -units.weight),
        weighted=factors is not None or sample.weights is not None,
    )
    # A binner takes its centre from the first of the values, so they must not be in order.
    values = np.random.default_rng(0).permutation(sample.values[:, rules.ordered])
    binners = _core.make_binners(np.ascontiguousarray(values.T, np.float64), limits.bins)
    blocks = rows.then(partial(_weighted, factors, units)).then(partial(binned, binners)).held()
    center = float(units.tamed(sample).target.mean())
    return Grower(blocks, rules, binners, center, limits), units


def check_supported(settings: TreeSettings, schema: Schema, *, cv_allowed: bool = False) -> None:
    columns = len(schema.columns)
    if len(schema.outputs) > 1:
        raise ValueError("A tree with several outputs is not supported on Dask data. Fit one each.")
    if settings.impurity(schema) not in _BOUNDED:
        raise unsupported("criterion", settings.criterion, "Use squared_error, gini or entropy")
    if settings.splitter != "best":
        raise unsupported("splitter", settings.splitter, 'Use "best"')
    if settings.features_per_split(columns) < columns:
        raise unsupported("max_features", settings.max_features, "Leave it out")
    if settings.for_core(schema, 1, 1.0).monotonic:
        raise unsupported("monotonic_cst", settings.monotonic_cst, "Leave it out")
    if isinstance(settings.ccp_alpha, str) and not cv_allowed:
        raise unsupported("ccp_alpha", settings.ccp_alpha, "Give a number, found on a sample")


def unsupported(name: str, value: Any, instead: str) -> ValueError:
    shown = f"{value!r}"[:60]
    return ValueError(f"{name}={shown} is not supported on Dask data. {instead}.")


def _class_factors(rows: Partitions, class_weight: Any) -> Floats | None:
    if class_weight is None:
        return None
    classes = rows.schema.outputs[0].classes
    one_of_each = Table(rows.schema, None, np.arange(len(classes), dtype=np.int32)[:, None])
    factors = with_class_weights(one_of_each, class_weight).weights
    if not isinstance(class_weight, str):
        return factors
    counts = np.array([rows.census.class_rows[label] for label in classes])
    return rows.census.rows / (len(classes) * counts)


def _weighted(factors: Floats | None, units: Units, table: Table) -> Table:
    if factors is not None:
        weights = factors[table.target[:, 0]] * (1 if table.weights is None else table.weights)
        table = replace(table, weights=weights).without_weightless()
    return units.tamed(table)
