"""An equation holds what is worth reading, and no more."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from masame import LinearTreeClassifier, LinearTreeRegressor


def test_real_but_trifling_effects_are_left_out():
    random = np.random.default_rng(0)
    X = random.normal(size=(45_000, 3))
    noise = random.normal(size=len(X))
    y = X @ [1, 0.1, 0.018] + noise - X @ np.linalg.lstsq(X, noise)[0]  # The third has t = 3.8.
    assert LinearTreeRegressor(max_leaves=1).fit(X, y).model_.terms.column.tolist() == [0, 1]


def test_a_faint_term_stays_where_nothing_else_is_left_to_explain():
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = LinearTreeRegressor().fit(X, X @ [1000, 0.1, 0])
    assert model.model_.terms.coefficient.ravel() == pytest.approx([1000, 0.1], rel=1e-4)


def test_a_flat_stretch_takes_no_line():
    x = np.repeat(np.arange(20), 200)[:, None]
    y = np.clip(x[:, 0], 5, 12) + np.tile([-0.5, 0.5], 2000)
    model = LinearTreeRegressor(max_leaves=1).fit(x, y)
    assert model.get_n_terms() == 1
    assert model.predict([[0], [5], [12], [19]]) == pytest.approx([5, 5, 12, 12], abs=0.05)


def test_only_the_levels_that_matter_are_named():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"town": pd.Categorical(random.integers(60, size=6000))})
    y = 2 * X.town.isin([7, 31]) + random.normal(size=6000)
    model = LinearTreeRegressor(max_leaves=1).fit(X, y)
    assert model.get_n_terms() == 2


def test_a_class_does_without_the_columns_that_only_others_need():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 6))
    y = (softmax(2 * X, axis=1).cumsum(axis=1) < random.random((4000, 1))).sum(axis=1)
    model = LinearTreeClassifier(max_leaves=1).fit(X, y)
    assert model.get_n_terms() <= 12
    assert np.abs(model.predict_proba(X) - softmax(2 * X, axis=1)).mean() < 0.01


def test_a_repeated_column_is_used_once_in_an_exact_fit():
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    X = np.column_stack([x, x, z, x + z])
    model = LinearTreeRegressor().fit(X, 3 * x - z)
    assert (model.get_n_leaves(), model.get_n_terms()) == (1, 2)
    assert np.allclose(model.predict(X), 3 * x - z)
