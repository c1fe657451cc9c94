"""Fits a decision tree: weigh the classes, grow, prune."""

from dataclasses import replace

import msgspec
import numpy as np

from masame import _core
from masame.data.schema import Schema
from masame.data.table import Table
from masame.fit.checks import recorded, seed_of
from masame.fit.class_weights import with_class_weights
from masame.fit.tree.curve import pruning_curve
from masame.fit.tree.growing import Units, check_counts, grow
from masame.fit.tree.pruning import Floats, Pruner
from masame.fit.tree.settings import TreeSettings
from masame.model.model import Model
from masame.model.nodes import Nodes
from masame.model.record import PruningCurve, Record
from masame.model.terms import Terms


def fit_tree(table: Table, settings: TreeSettings) -> Model:
    if not isinstance(settings.random_state, int | None):
        settings = replace(settings, random_state=seed_of(settings.random_state))
    schema = table.survey(settings.n_jobs)
    table, units = _prepared(table, settings)
    tame = units.tamed_settings(settings)
    nodes, curve = _pruned(table, tame, grow(table, tame))
    record = tree_record(schema, nodes, settings)
    if curve is not None:
        fields = ("ccp_alphas", "error", "std_error")
        scaled = {name: units.restored_impurity(getattr(curve, name)).tolist() for name in fields}
        record = msgspec.structs.replace(record, pruning=msgspec.structs.replace(curve, **scaled))
    nodes = units.restored(nodes)
    return Model(schema, nodes, Terms.constant(nodes.value), "identity", record)


def pruning_path(table: Table, settings: TreeSettings) -> tuple[Floats, Floats]:
    """Each alpha at which the full tree loses a link, and the impurity of its leaves then."""
    table.survey(settings.n_jobs)
    table, units = _prepared(table, settings)
    alphas, risks = Pruner(grow(table, units.tamed_settings(settings))).path()
    return units.restored_impurity(alphas), units.restored_impurity(risks)


def tree_record(schema: Schema, nodes: Nodes, settings: TreeSettings) -> Record:
    """A column's importance is its share of all the gain."""
    splits = np.flatnonzero(nodes.left >= 0)
    loss = nodes.weight * nodes.impurity
    gains = np.maximum(loss[splits] - loss[nodes.left[splits]] - loss[nodes.right[splits]], 0)
    totals = np.bincount(nodes.feature[splits], gains, len(schema.columns))
    return Record("tree", recorded(settings), (totals / (totals.sum() or 1.0)).tolist())


def _prepared(table: Table, settings: TreeSettings) -> tuple[Table, Units]:
    impurity = settings.impurity(table.schema)
    if impurity == _core.Impurity.poisson:
        check_counts(table)
    table = with_class_weights(table, settings.class_weight)
    units = Units(table, impurity)
    return units.tamed(table), units


def _pruned(table: Table, settings: TreeSettings, full: Nodes) -> tuple[Nodes, PruningCurve | None]:
    if not isinstance(settings.ccp_alpha, str):
        return Pruner(full).pruned(settings.ccp_alpha) if settings.ccp_alpha else full, None
    pruner = Pruner(full)
    curve = pruning_curve(table, settings, pruner)
    return pruner.pruned(curve.ccp_alphas[curve.chosen] if curve else np.inf), curve
