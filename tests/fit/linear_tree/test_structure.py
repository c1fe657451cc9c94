"""Data made by a known rule gives that rule back, at its own size."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from masame import LinearTreeClassifier, LinearTreeRegressor

DRAWS = [(seed, n) for n in (200, 1000, 5000) for seed in range(3)] + [(0, 20_000)]


@pytest.fixture(params=DRAWS, ids=lambda draw: f"seed {draw[0]}, {draw[1]} rows")
def drawn(request):
    """Six uniform columns, unit normal noise, and uniform chances."""
    seed, n = request.param
    random = np.random.default_rng([seed, n])
    return random.uniform(-1, 1, (n, 6)), random.normal(size=n), random.random(n)


def splits_of(model):
    nodes = model.model_.nodes
    inner = nodes.feature >= 0
    return sorted(zip(nodes.feature[inner].tolist(), nodes.threshold[inner].tolist(), strict=True))


def slopes_at(model, point):
    point = np.array(point, float)
    return (model.predict(point + 1e-3 * np.eye(len(point))) - model.predict([point])) / 1e-3


@pytest.mark.parametrize("noise", [0, 0.5])
def test_linear_data_gives_one_leaf_with_the_true_terms(drawn, noise):
    X, errors, _ = drawn
    theta = np.array([3, -2, 1, 0, 0, 0])
    model = LinearTreeRegressor().fit(X, 5 + X @ theta + noise * errors)
    assert (model.get_n_leaves(), model.get_n_terms()) == (1, 3)
    assert slopes_at(model, np.zeros(6)) == pytest.approx(
        theta, abs=1e-6 + 7 * noise / len(X) ** 0.5
    )


def test_linear_log_odds_give_one_leaf(drawn):
    X, _, chances = drawn
    model = LinearTreeClassifier().fit(X, chances < expit(3 * X[:, 0] - 2 * X[:, 1]))
    assert model.get_n_leaves() == 1
    assert model.feature_importances_[:2].sum() > 0.9


def test_classes_that_a_plane_separates_give_one_leaf(drawn):
    X, *_ = drawn
    model = LinearTreeClassifier().fit(X, X[:, 0] + X[:, 1] > 0)
    assert (model.get_n_leaves(), model.get_n_terms()) == (1, 2)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_step_function_gives_constant_leaves(drawn, noise):
    X, errors, _ = drawn
    y = np.where(X[:, 0] > 0.2, 4, np.where(X[:, 1] > -0.3, 0, -3))
    model = LinearTreeRegressor().fit(X, y + noise * errors)
    assert (model.get_n_leaves(), model.get_n_terms()) == (3, 0)
    assert np.abs(model.predict(X) - y).max() < 1e-6 + noise / 2


def test_noise_gives_the_mean(drawn):
    X, y, _ = drawn
    model = LinearTreeRegressor().fit(X, y)
    assert (model.get_n_leaves(), model.get_n_terms()) == (1, 0)
    assert model.predict(X[:1]) == pytest.approx(y.mean())


@pytest.mark.parametrize("edges", [[0.7], [0.2, 0.5]])
def test_random_labels_give_the_class_shares(drawn, edges):
    X, _, chances = drawn
    y = np.digitize(chances, edges)
    model = LinearTreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.get_n_terms()) == (1, 0)
    assert model.predict_proba(X[:1])[0] == pytest.approx(np.bincount(y) / len(y), abs=1e-3)


def test_two_regimes_are_recovered(drawn):
    X, errors, _ = drawn
    y = np.where(X[:, 0] > 0.25, 4 + 3 * X[:, 1], -2 * X[:, 1] + 2 * X[:, 2])
    model = LinearTreeRegressor().fit(X, y + 0.1 * errors)
    assert splits_of(model) == [(0, pytest.approx(0.25, abs=10 / len(X)))]
    assert model.get_n_terms() == 3
    assert slopes_at(model, [0.6, 0, 0, 0, 0, 0]) == pytest.approx([0, 3, 0, 0, 0, 0], abs=0.1)
    assert slopes_at(model, [-0.6, 0, 0, 0, 0, 0]) == pytest.approx([0, -2, 2, 0, 0, 0], abs=0.1)


def test_a_slope_that_flips_is_found_though_no_column_matters_alone(drawn):
    X, errors, _ = drawn
    model = LinearTreeRegressor().fit(X, 3 * np.sign(X[:, 4]) * X[:, 1] + 0.1 * errors)
    assert splits_of(model) == [(4, pytest.approx(0, abs=15 / len(X)))]
    assert model.get_n_terms() == 2


@pytest.mark.parametrize("seed", range(3))
def test_four_regimes_over_a_number_and_a_category_are_recovered(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(-1, 1, (3000, 4)), columns=list("abcd"))
    X["zone"] = random.choice(list("pqrst"), 3000)
    regime = 2 * X.zone.isin(["q", "t"]) + (X.a > 0)
    y = np.choose(regime, [2 * X.b, 3 - 2 * X.c, X.c - 3 * X.b, 4 * X.d - 2])
    model = LinearTreeRegressor().fit(X, y + 0.2 * random.normal(size=3000))
    assert (model.get_n_leaves(), model.get_n_terms()) == (4, 5)
    assert pd.crosstab(regime, model.apply(X)).max(axis=1).sum() >= 2995


def test_a_bend_costs_a_term_or_two(drawn):
    X, errors, _ = drawn
    y = 4 * np.abs(X[:, 0] - 0.2) + X[:, 1]
    model = LinearTreeRegressor().fit(X, y + 0.2 * errors)
    assert model.get_n_leaves() <= 2
    assert model.get_n_terms() <= 5
    assert np.std(model.predict(X) - y) < 0.08


@pytest.mark.parametrize("classes", [2, 3, 8])
def test_probabilities_are_calibrated(classes):
    random = np.random.default_rng(classes)
    X = random.normal(size=(24_000, 4))
    left, right = random.normal(size=(2, 3, classes))
    truth = softmax(np.where(X[:, :1] > 0, X[:, 1:] @ left, X[:, 1:] @ right), axis=1)
    y = (truth.cumsum(axis=1) < random.random((len(X), 1))).sum(axis=1)
    found = LinearTreeClassifier().fit(X[:4000], y[:4000]).predict_proba(X[4000:])
    assert np.allclose(found.sum(axis=1), 1)
    assert np.abs(found - truth[4000:]).mean() < 0.03
    happened = y[4000:, None] == np.arange(classes)
    for band in range(5):
        inside = np.minimum(5 * found, 4).astype(int) == band
        assert happened[inside].mean() == pytest.approx(found[inside].mean(), abs=0.04)


def test_a_class_that_a_leaf_never_saw_is_unlikely_but_possible():
    X = np.random.default_rng(0).random((600, 2))
    y = np.digitize(X[:, 0], [0.3, 0.6])
    model = LinearTreeClassifier().fit(X, y)
    found = model.predict_proba(X)
    assert model.score(X, y) > 0.995
    assert found.min() > 0
    assert found.max(axis=1).mean() > 0.97
