import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from masame import LinearRegression, MasameWarning
from tests.linear_problems import plane, shops


def in_batches(estimator, X, y, weights, cuts):
    with warnings.catch_warnings(action="ignore"):  # The first few rows determine little.
        for rows in np.split(np.arange(len(y)), cuts):
            estimator.partial_fit(
                X.iloc[rows] if hasattr(X, "iloc") else X[rows], y[rows], weights[rows]
            )
    return estimator


def assert_alike(found, wanted):
    assert found.term_names_.tolist() == wanted.term_names_.tolist()
    np.testing.assert_allclose(found.theta_, wanted.theta_, rtol=1e-9, atol=1e-11)
    if not wanted.positive:
        np.testing.assert_allclose(found.summary().std_error, wanted.summary().std_error, 1e-9)
        np.testing.assert_allclose(found.summary().r_squared, wanted.summary().r_squared, 1e-9)


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}])
@pytest.mark.parametrize("cuts", [[], [1, 2, 3], [60], range(1, 120, 9)])
def test_batches_equal_one_fit(options, cuts):
    X, y, weights = plane()
    y = np.column_stack([y, y**2])
    weights[2] = 0
    found = in_batches(LinearRegression(**options), X, y, weights, list(cuts))
    assert_alike(found, LinearRegression(**options).fit(X, y, weights))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sets(st.integers(1, 199), max_size=4), st.booleans())
def test_later_batches_may_bring_levels_gaps_and_a_new_commonest_level(seed, cuts, gaps_first):
    frame, y = shops(200, gaps=True, seed=seed)
    order = frame.sort_values(["town", "area"], na_position="first" if gaps_first else "last").index
    frame, y, weights = frame.loc[order], y[order], np.linspace(1, 2, 200)
    found = in_batches(LinearRegression(missing="mean"), frame, y, weights, sorted(cuts))
    wanted = LinearRegression(missing="mean").fit(frame, y, weights)
    assert_alike(found, wanted)
    np.testing.assert_allclose(found.predict_interval(frame), wanted.predict_interval(frame))


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}])
def test_partial_fit_continues_a_fit_and_fit_starts_again(options):
    X, y, _ = plane()
    estimator = LinearRegression(**options).fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
    assert_alike(estimator, LinearRegression(**options).fit(X, y))
    assert_alike(estimator.fit(X[:50], y[:50]), LinearRegression(**options).fit(X[:50], y[:50]))


def test_columns_far_from_zero_lose_no_digits_and_raise_no_alarm():
    X, y, _ = plane(3000)
    X, estimator = X + 1e9, LinearRegression()
    for rows in np.split(np.arange(3000), 10):
        estimator.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(estimator.theta_, LinearRegression().fit(X, y).theta_, rtol=1e-13)


def test_ill_conditioned_batches_warn_of_lost_digits():
    x = np.linspace(1, 2, 100)[:, None]
    with pytest.warns(MasameWarning, match=r"about \d correct digits"):
        LinearRegression().partial_fit(x ** np.arange(1, 8), np.sin(x[:, 0]))


def test_robust_errors_are_refused():
    with pytest.raises(ValueError, match="second pass"):
        LinearRegression(covariance="HC3").partial_fit(*plane())


def test_a_refused_batch_changes_nothing():
    X, y, _ = plane()
    frame = pd.DataFrame(X, columns=list("abcd"))
    estimator = LinearRegression().partial_fit(frame[:60], y[:60])
    with pytest.raises(ValueError, match='"b"'):
        estimator.partial_fit(frame[60:].assign(b=np.nan), y[60:])
    estimator.partial_fit(frame[60:][list("dcba")], y[60:])
    assert_alike(estimator, LinearRegression().fit(frame, y))
