import numpy as np
import pytest

from examples import classic_runs


def test_iris_petals_miss_one_flower_in_thirty():
    assert classic_runs.iris_petals()[0] == pytest.approx(29 / 30)


def test_exclusive_or_is_learnt_whole():
    assert classic_runs.exclusive_or() == 1


def test_wine_is_nearly_all_right():
    assert classic_runs.wine()[1] >= 0.98


def test_digits_look_far_better_on_all_rows_than_held_out():
    held_out, all_rows = classic_runs.digits()
    assert 0.8 < held_out < 0.9
    assert all_rows >= 0.98


def test_housing_is_off_by_about_43_thousand_dollars(shared_data):
    assert 0.425 <= classic_runs.housing_error(shared_data / "california_housing.csv") <= 0.440


@pytest.mark.parametrize("truth", [[4.0, 3.0], [1.0, 2.0, -3.0]])
def test_least_squares_is_the_normal_equation(truth):
    theta, textbook, gradient = classic_runs.least_squares(truth)
    np.testing.assert_allclose(theta, textbook, rtol=1e-11)
    np.testing.assert_allclose(gradient, 0, atol=1e-9)
