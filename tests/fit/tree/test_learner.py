"""What must hold of a fitted tree in any units, any row order and any kind of column."""

import datetime as dt
import os
import signal
import threading

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from masame import DecisionTreeClassifier, DecisionTreeRegressor, MasameWarning, export_text

CRITERIA = ["gini", "entropy", "classification_error", "squared_error", "absolute_error", "poisson"]
any_tree = given(seed=st.integers(0, 2**32), criterion=st.sampled_from(CRITERIA))


def column(values):
    return np.reshape(values, (-1, 1))


def shape(fitted):
    nodes = fitted.model_.nodes
    return [a.tolist() for a in (nodes.feature, nodes.left, nodes.missing_left, nodes.levels)]


def tied_problem(seed, criterion):
    random = np.random.default_rng(seed)
    X = random.integers(0, 5, (80, 4)).astype(float)
    X[random.random(X.shape) < 0.1] = np.nan
    kind = DecisionTreeClassifier if criterion in CRITERIA[:3] else DecisionTreeRegressor

    def fit(*data):
        return kind(criterion=criterion, categorical_features=[3]).fit(*data)

    return random, X, random.integers(1, 4, 80), fit


def test_dates_written_as_numbers_stay_apart():
    X, y = column([20240101, 20240102, 20240103, 20240104]), [0, 1, 0, 1]
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("unit", [1e-9, 5e-324, 4e307])
def test_inputs_of_any_size_split(unit):
    X, y = column([1, 2, 3, 4]) * unit, [0, 0, 1, 1]
    fitted = DecisionTreeClassifier().fit(X, y)
    assert (fitted.get_n_leaves(), fitted.predict(X).tolist()) == (2, y)


@pytest.mark.parametrize("unit", [1e-9, 1e-300, 1e300])
@pytest.mark.parametrize("criterion", CRITERIA[3:])
def test_targets_of_any_size_split_and_are_predicted_exactly(unit, criterion):
    X, y = column([1, 2, 3, 4]), [unit, unit, 3 * unit, 3 * unit]
    fitted = DecisionTreeRegressor(criterion=criterion).fit(X, y)
    assert (fitted.get_n_leaves(), fitted.predict(X).tolist()) == (2, y)
    assert fitted.feature_importances_.tolist() == [1]


@pytest.mark.parametrize("offset", [1e9, 1e15])
@pytest.mark.parametrize("criterion", CRITERIA[3:])
def test_a_large_offset_adds_no_leaves(offset, criterion):
    y = offset + np.array([0, 0, 0, 0, 0, 1, 1, 1])
    assert DecisionTreeRegressor(criterion=criterion).fit(column(range(8)), y).get_n_leaves() == 2


def test_a_constant_target_is_one_leaf():
    fitted = DecisionTreeRegressor().fit(column(range(100)), np.full(100, 123.456))
    assert (fitted.get_n_leaves(), fitted.predict([[3]])[0]) == (1, 123.456)


def test_a_tie_goes_to_the_first_column_whatever_the_seed():
    X, y = [[1, 10], [2, 20], [3, 30], [4, 40]], [0, 0, 1, 1]
    trees = [DecisionTreeClassifier(random_state=seed).fit(X, y).tree_ for seed in range(20)]
    assert {(tree.feature[0], tree.threshold[0]) for tree in trees} == {(0, 2.5)}


def test_a_tie_within_a_column_goes_to_the_lowest_threshold():
    fitted = DecisionTreeRegressor().fit(column(range(6)), [0.1, 0.7, 0.7, 0.7, 0.7, 0.1])
    assert fitted.tree_.threshold[0] == 0.5


@pytest.mark.parametrize("high", [0.2, np.nextafter(0.1, 1)])
def test_the_threshold_itself_goes_left(high):
    fitted = DecisionTreeClassifier().fit(column([0.1, 0.1, high, high]), [0, 0, 1, 1])
    cut = fitted.tree_.threshold[0]
    assert fitted.predict(column([cut, np.nextafter(cut, 1), high])).tolist() == [0, 1, 1]


@pytest.mark.parametrize("criterion", CRITERIA[:3])
@pytest.mark.parametrize("marked", [None, [0, 1]])
def test_exclusive_or_is_learnt_though_its_first_split_gains_nothing(criterion, marked):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [False, True, True, False]
    fitted = DecisionTreeClassifier(criterion=criterion, categorical_features=marked).fit(X, y)
    assert fitted.predict(X).tolist() == y


@any_tree
def test_changing_units_leaves_the_tree_the_same(seed, criterion):
    random, X, y, fit = tied_problem(seed, criterion)
    scale = 10 ** random.uniform(-30, 30, 4)
    other = y * 1.7e-20 if criterion == "poisson" else y * 0.1 + 273.15
    plain, scaled = fit(X, y), fit((X + 17) * scale, other if criterion in CRITERIA[3:] else y)
    assert shape(plain) == shape(scaled)
    np.testing.assert_array_equal(plain.apply(X), scaled.apply((X + 17) * scale))


@any_tree
def test_shuffling_the_rows_leaves_the_tree_the_same(seed, criterion):
    random, X, y, fit = tied_problem(seed, criterion)
    order, w = random.permutation(len(y)), random.choice([0.1, 0.2, 0.3], len(y))
    plain, shuffled = fit(X, y, w), fit(X[order], y[order], w[order])
    assert shape(plain) == shape(shuffled)
    np.testing.assert_allclose(plain.tree_.value, shuffled.tree_.value, atol=1e-14)


@any_tree
def test_the_unit_of_the_weights_does_not_matter(seed, criterion):
    random, X, y, fit = tied_problem(seed, criterion)
    w = random.integers(1, 4, len(y))
    assert shape(fit(X, y, w)) == shape(fit(X, y, w * 10 ** random.uniform(-200, 200)))


@any_tree
def test_a_weight_of_two_is_a_repeated_row_and_zero_an_absent_one(seed, criterion):
    random, X, y, fit = tied_problem(seed, criterion)
    w = random.integers(0, 3, len(y))
    X[:5, 3], y[:3], w[:5] = range(5), [1, 2, 3], 1
    weighted, repeated = fit(X, y, w), fit(X.repeat(w, axis=0), y.repeat(w))
    assert shape(weighted) == shape(repeated)
    np.testing.assert_array_equal(weighted.tree_.threshold, repeated.tree_.threshold)
    np.testing.assert_allclose(weighted.tree_.value, repeated.tree_.value, atol=1e-14)


def test_fit_changes_neither_its_input_nor_its_parameters():
    random, X, y, _ = tied_problem(0, "gini")
    data = X, y, random.random(len(y))
    before = [array.copy() for array in data]
    parameters = {"class_weight": {1: 2}, "categorical_features": [3], "ccp_alpha": "cv"}
    fitted = DecisionTreeClassifier(**parameters).fit(*data)
    np.testing.assert_equal(list(data), before)
    assert fitted.class_weight == {1: 2}
    assert (fitted.categorical_features, fitted.ccp_alpha) == ([3], "cv")


@pytest.mark.parametrize("values", [[1.0, 2.0, 3.0, None, None], ["a", "b", "c", None, None]])
def test_missing_against_the_rest_is_a_split(values):
    frame, y = pl.DataFrame({"x": values}), ["there"] * 3 + ["gone"] * 2
    fitted = DecisionTreeClassifier().fit(frame, y)
    assert (fitted.get_n_leaves(), fitted.predict(frame).tolist()) == (2, y)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [(["a", "b", "b", "b"], 1), (["a", "a", "a", "b"], 0), (["a", None, "b", "b", "b"], 0)],
)
def test_an_unseen_level_follows_the_gaps_or_else_the_heavier_child(levels, expected):
    fitted = DecisionTreeRegressor().fit({"kind": levels}, [level == "b" for level in levels])
    with pytest.warns(MasameWarning, match='"zebra" in column "kind"') as caught:
        predicted = fitted.predict({"kind": ["zebra", None, "zebra"]})
    assert (predicted.tolist(), len(caught)) == ([expected] * 3, 1)


@pytest.mark.parametrize("classes", [2, 6])
def test_thousands_of_levels_are_parted_into_their_classes(classes):
    random = np.random.default_rng(0)
    level = random.integers(0, 3000, 20_000)
    frame, y = {"town": [f"t{k}" for k in level]}, random.integers(0, classes, 3000)[level]
    fitted = DecisionTreeClassifier().fit(frame, y)
    assert (fitted.get_n_leaves(), fitted.score(frame, y)) == (classes, 1)


def test_dates_are_ordered_and_print_as_dates():
    days = [dt.date(2024, 1, 1) + dt.timedelta(k) for k in range(60)]
    fitted = DecisionTreeClassifier().fit({"day": days}, [day.month for day in days])
    assert "day <= 2024-01-31" in export_text(fitted)
    assert fitted.predict({"day": [dt.date(1999, 1, 1), dt.date(2030, 1, 1)]}).tolist() == [1, 2]


def test_a_tree_can_be_as_deep_as_it_has_rows():
    X, y = column(range(4000)), np.arange(4000) % 2
    fitted = DecisionTreeClassifier(ccp_alpha=1e-12).fit(X, y)
    assert (fitted.get_depth(), fitted.score(X, y)) == (3999, 1)


def test_a_signal_stops_a_fit_that_would_take_hours():
    def interrupt(*_):
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGUSR1, interrupt)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            DecisionTreeClassifier().fit(column(np.arange(2e6)), np.arange(2_000_000) % 2)
    finally:
        signal.signal(signal.SIGUSR1, previous)
