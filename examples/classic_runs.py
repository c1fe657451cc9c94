"""Well-known runs of decision trees and least squares, each with the figure to expect.

Pass the path of California housing (a CSV with the column MedHouseVal) to include that run.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

import masame
from masame import DecisionTreeClassifier, DecisionTreeRegressor, LinearRegression, formulas


def accuracies(X: Any, y: Any, test_size: float, max_depth: int) -> tuple[float, float]:
    """On the held-out rows, and on all rows (which flatters: most were trained on)."""
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=test_size, shuffle=True, random_state=0, stratify=y
    )
    tree = DecisionTreeClassifier(criterion="gini", max_depth=max_depth).fit(X_train, y_train)
    return tree.score(X_test, y_test), tree.score(X, y)


def iris_petals() -> tuple[float, float]:
    X, y = load_iris(return_X_y=True)
    return accuracies(X[:, 2:], y, test_size=0.2, max_depth=4)


def wine() -> tuple[float, float]:
    return accuracies(*load_wine(return_X_y=True), test_size=0.1, max_depth=4)


def digits() -> tuple[float, float]:
    return accuracies(*load_digits(return_X_y=True), test_size=0.1, max_depth=20)


def exclusive_or() -> float:
    X = np.random.default_rng(0).normal(size=600).reshape(300, 2)
    y = X[:, 0] * X[:, 1] > 0
    return DecisionTreeClassifier(criterion="gini", max_depth=4).fit(X, y).score(X, y)


def housing_error(path: str | Path) -> float:
    """The mean absolute error on held-out districts, in units of $100,000."""
    frame = masame.read_table(path)
    X, y = minmax_scale(frame.drop("MedHouseVal").to_numpy()), frame["MedHouseVal"].to_numpy()
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.25, shuffle=True, random_state=0
    )
    tree = DecisionTreeRegressor(max_depth=10).fit(X_train, y_train)
    return float(np.abs(tree.predict(X_test) - y_test).mean())


def least_squares(true_theta: list[float]) -> tuple[Any, Any, Any]:
    """For a noisy line or plane: the fitted θ, the normal equation's, and the gradient there."""
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (100, len(true_theta) - 1))
    y = true_theta[0] + X @ true_theta[1:] + random.normal(size=100)
    theta = LinearRegression().fit(X, y).theta_
    return theta, formulas.normal_equation(X, y), formulas.gradient(theta, X, y)


if __name__ == "__main__":
    for run in (iris_petals, wine, digits):
        held_out, all_rows = run()
        print(f"{run.__name__}: accuracy {held_out:.4f} held out, {all_rows:.4f} on all rows")
    print(f"exclusive_or: accuracy {exclusive_or():.4f}")
    for path in sys.argv[1:]:
        print(f"housing: mean absolute error {housing_error(path):.4f} held out")
    for name, truth in (("line", [4.0, 3.0]), ("plane", [1.0, 2.0, -3.0])):
        theta, textbook, gradient = least_squares(truth)
        print(f"{name}: θ {theta}, normal equation {textbook}, gradient {abs(gradient).max():.0e}")
