import os
import signal

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from masame import DecisionTreeClassifier, DecisionTreeRegressor
from masame.dask import trees
from masame.dask.census import Reader
from masame.dask.levels import Grower, Limits
from masame.dask.partitions import make_partitions
from masame.fit.tree import TreeSettings

INPUTS = ["area", "age", "city", "built", "garden"]
NEVER_FINISHED = Limits(one_worker=0)
REFINED = Limits(message=20_000, one_worker=0, bins=3)


def assert_same_tree(found, wanted):
    a, b = found.model_.nodes, wanted.model_.nodes
    for name in [
        "feature",
        "left",
        "right",
        "threshold",
        "below",
        "above",
        "missing_left",
        "levels",
        "rows",
    ]:
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), err_msg=name)
    for name in ("weight", "impurity", "value"):
        scale = np.abs(getattr(b, name)).max()
        np.testing.assert_allclose(getattr(a, name), getattr(b, name), 1e-9, 1e-13 * scale)
    assert found.model_.schema == wanted.model_.schema


def fitted(limits, tree, *data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "Limits", lambda: limits)
        return type(tree)(**tree.get_params()).fit(*data)


@pytest.mark.parametrize(
    ("tree", "target", "limits"),
    [
        (DecisionTreeRegressor(), "price", Limits()),
        (DecisionTreeRegressor(min_samples_leaf=3), "price", Limits(one_worker=4000)),
        (DecisionTreeClassifier(max_depth=4, criterion="entropy"), "band", NEVER_FINISHED),
    ],
)
def test_a_cluster_grows_the_tree_that_memory_does(client, houses, cut, tree, target, limits):
    parts = cut(houses, 0, 700, 700, 701, 2000)
    found = fitted(limits, tree, parts[INPUTS], parts[target], parts.w)
    assert_same_tree(found, tree.fit(houses[INPUTS], houses[target], houses.w))


@pytest.mark.parametrize(
    ("tree", "target"),
    [
        (DecisionTreeRegressor(max_leaf_nodes=9), "price"),
        (DecisionTreeRegressor(max_leaf_nodes=12, ccp_alpha=30.0), "price"),
        (DecisionTreeRegressor(min_impurity_decrease=40.0), "price"),
        (DecisionTreeRegressor(min_weight_fraction_leaf=0.1, min_samples_split=0.3), "price"),
        (DecisionTreeClassifier(min_samples_leaf=0.08, class_weight="balanced"), "sold"),
        (DecisionTreeClassifier(max_depth=3, class_weight={"low": 0, "mid": 2.5}), "band"),
        (DecisionTreeClassifier(max_depth=3, categorical_features=["age", "built"]), "band"),
    ],
)
def test_settings_mean_what_they_do_in_memory(houses, cut, tree, target):
    parts = cut(houses, 900, 2000)
    found = fitted(NEVER_FINISHED, tree, parts[INPUTS], parts[target], parts.w)
    assert_same_tree(found, tree.fit(houses[INPUTS], houses[target], houses.w))


def awkward_column(random, n):
    column = [
        lambda: random.normal(size=n),
        lambda: random.integers(0, 5, n) * 1.0,
        lambda: random.standard_cauchy(n) ** 3,
        lambda: 1 + random.integers(0, 50, n) * 2.0**-52,
        lambda: random.choice([-1, 1], n) * 10.0 ** random.uniform(-320, 308, n),
        lambda: np.round(random.normal(size=n), 1) * (random.random(n) < 0.2),
        lambda: np.arange(n) * 1.0,
    ][random.integers(7)]()
    return np.where(random.random(n) < random.choice([0, 0, 0.2, 0.95]), np.nan, column)


def check_awkward_table(seed):
    random = np.random.default_rng(seed)
    n = int(random.choice([30, 400, 4000]))
    X = np.column_stack([awkward_column(random, n) for _ in range(3)])
    X = np.column_stack([X, X[:, 0], random.integers(0, random.choice([2, 8, 300]), n)])
    trend = np.argsort(np.argsort(X[:, 0])) / n * random.choice([0, 4]) + random.normal(size=n)
    options = {"max_depth": 4, "min_samples_leaf": random.choice([1, 7])}
    options["categorical_features"] = [4] if random.random() < 0.5 else None
    if random.random() < 0.5:
        y = [trend, trend.round(), 1e9 + trend.round(), trend * 1e-200][random.integers(4)]
        tree = DecisionTreeRegressor(**options)
    else:
        y = np.floor(trend).astype(int) % random.choice([2, 5])
        tree = DecisionTreeClassifier(criterion=str(random.choice(["gini", "entropy"])), **options)
    w = [None, random.integers(0, 3, n) * 1.0, random.lognormal(0, 2, n)][random.integers(3)]
    limits = [NEVER_FINISHED, REFINED, Limits(2000, n, 255)][random.integers(3)]
    found = fitted(limits, tree, da.from_array(X, (n // 3 + 1, 2)), y, w)
    assert_same_tree(found, tree.fit(X, y, w))


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_ties_gaps_and_wild_values_split_as_in_memory(seed):
    check_awkward_table(seed)


def grower_of(X, y, limits):
    rows = make_partitions(da.from_array(X, (len(X) // 4, -1)), y, None, Reader(classify=False))
    return trees.make_grower(rows, TreeSettings(max_depth=1), limits)[0]


def test_surviving_bins_that_are_too_large_are_refined_instead_of_gathered():
    random = np.random.default_rng(1)
    X, y = random.normal(size=(200_000, 2)), random.normal(size=200_000)
    grower = grower_of(X, y, Limits(message=20_000, one_worker=0, bins=16))
    nodes = grower.grow()
    assert nodes.threshold[0] == DecisionTreeRegressor(max_depth=1).fit(X, y).tree_.threshold[0]
    assert grower.levels[0].passes > 2
    assert max(grower.blocks.traffic) <= 4 * 8 * 20_000 < X.nbytes / 4


def test_killing_a_worker_during_a_fit_changes_nothing(client, houses, cut, monkeypatch):
    parts, tree = cut(houses, 700, 1500, 2200), DecisionTreeRegressor(max_depth=3)
    undisturbed = fitted(NEVER_FINISHED, tree, parts[INPUTS], parts.price)
    search, killed = Grower._search, []

    def kill_then_search(grower, buds):
        if buds[0].depth == 1:
            holder = next(address for address, keys in client.has_what().items() if keys)
            nanny = next(n for n in client.cluster.workers.values() if n.worker_address == holder)
            os.kill(nanny.pid, signal.SIGKILL)
            killed.append(holder)
        search(grower, buds)

    monkeypatch.setattr(Grower, "_search", kill_then_search)
    found = fitted(NEVER_FINISHED, tree, parts[INPUTS], parts.price)
    client.wait_for_workers(2)
    assert killed[0] not in client.nthreads()
    assert_same_tree(found, tree.fit(houses[INPUTS], houses.price))
    np.testing.assert_array_equal(found.tree_.value, undisturbed.tree_.value)


@pytest.mark.parametrize(
    "setting",
    [
        {"criterion": "absolute_error"},
        {"splitter": "random"},
        {"max_features": 1},
        {"monotonic_cst": [1, 0]},
        {"ccp_alpha": "1se"},
    ],
)
def test_an_unsupported_setting_is_refused_by_name(setting):
    X = da.from_array(np.arange(20.0).reshape(10, 2), 5)
    with pytest.raises(ValueError, match=f"{next(iter(setting))}=.* not supported on Dask"):
        DecisionTreeRegressor(**setting).fit(X, X[:, 0])


def test_the_pruning_path_is_that_of_memory(houses, cut):
    tree, parts = DecisionTreeRegressor(max_depth=3), cut(houses, 1000)
    found = tree.cost_complexity_pruning_path(parts[INPUTS], parts.price)
    wanted = tree.cost_complexity_pruning_path(houses[INPUTS], houses.price)
    np.testing.assert_allclose(found.ccp_alphas, wanted.ccp_alphas, 1e-9)
