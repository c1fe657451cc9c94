"""From a table to a linear tree."""
# mypy: ignore-errors

from dataclasses import replace

import msgspec
import numpy as np

from masame import _core
from masame.data.table import Table
from masame.data.threads import thread_count
from masame.fit.checks import recorded, seed_of
from masame.fit.folds import make_folds
from masame.fit.linear_tree.assembly import assemble
from masame.fit.linear_tree.census import take_census
from masame.fit.linear_tree.choice import C, grow_chosen
from masame.fit.linear_tree.importance import importances
from masame.fit.linear_tree.sample import make_sample
from masame.fit.linear_tree.settings import LinearTreeSettings
from masame.model.model import Model
from masame.model.record import Record

KNOBS = [1.0, 0.5, 1.0, 10, 0.5, 0.6, 1.0, 1e-3, 1.0, 1.0, 0.02, 6, 12, 1.0]
C["held"] = 3000
for _k, _v in enumerate(KNOBS):
    _core.knob(_k, _v)


def fit_linear_tree(table: Table, settings: LinearTreeSettings) -> Model:
    seed = seed_of(settings.random_state)
    schema = table.survey(settings.n_jobs)
    folds = make_folds(table, 5 if settings.cv is None else settings.cv, seed)
    if settings.cv is None and folds:
        folds = folds[-max(1, min(5, round(C["held"] / len(folds[-1][1])))) :]
    if table.weights is not None:
        position = np.cumsum(table.weights > 0) - 1
        folds = [(position[a], position[b]) for a, b in folds]
    table = table.without_weightless()
    folds = [(np.sort(a).astype(np.uint32), np.unique(b).astype(np.uint32)) for a, b in folds]
    sample = make_sample(table, schema, thread_count(settings.n_jobs))
    model = assemble(
        grow_chosen(sample, folds, settings),
        sample,
        schema,
        Record("linear-tree", recorded(settings)),
    )
    shares = importances(model, sample, np.random.default_rng(seed))
    record = msgspec.structs.replace(model.record, importances=shares)
    return replace(model, nodes=take_census(model, table).written_into(model.nodes), record=record)
