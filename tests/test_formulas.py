import numpy as np
import pytest

from masame import formulas


def test_impurities_of_a_three_to_one_mix():
    labels = ["a", "a", "a", "b"]
    assert formulas.gini(labels) == 0.375
    assert formulas.entropy(labels) == pytest.approx(0.8112781244591328)
    assert formulas.classification_error(labels) == 0.25
    assert formulas.squared_error([1, 1, 1, 5]) == 3


@pytest.mark.parametrize("name", ["gini", "entropy", "classification_error", "squared_error"])
def test_a_weight_is_a_repeat_and_an_empty_child_is_pure(name):
    impurity = getattr(formulas, name)
    assert impurity([1, 2, 5], weights=[3, 1, 0]) == pytest.approx(impurity([1, 1, 1, 2]))
    assert impurity([]) == impurity([4, 4]) == 0


def test_information_gain_of_the_weather_outlook_is_a_quarter_of_a_bit():
    children = [list("yynnn"), list("yyyy"), list("yyynn")]
    gain = formulas.information_gain(list("y" * 9 + "n" * 5), children, formulas.entropy)
    assert gain == pytest.approx(0.2467, abs=1e-4)


def test_the_gradient_is_the_slope_of_the_cost_and_zero_at_the_normal_equation():
    random = np.random.default_rng(0)
    X, y, theta = random.normal(size=(20, 2)), random.normal(size=20), random.normal(size=3)
    slopes = [
        formulas.cost(theta + h, X, y) - formulas.cost(theta - h, X, y) for h in np.eye(3) / 2
    ]
    np.testing.assert_allclose(formulas.gradient(theta, X, y), slopes)
    np.testing.assert_allclose(
        formulas.gradient(formulas.normal_equation(X, y), X, y), 0, atol=1e-12
    )
    assert formulas.cost([1, 2], [0, 1], [1, 5]) == 4
