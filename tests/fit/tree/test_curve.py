import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine, make_friedman1
from sklearn.model_selection import KFold

from masame import DecisionTreeClassifier, DecisionTreeRegressor


def held_out_losses(estimator, X, y, folds):
    losses = np.empty(len(y))
    for train, test in folds:
        fitted = clone(estimator).fit(X[train], y[train])
        if hasattr(fitted, "classes_"):
            truth = y[test, None] == fitted.classes_
            losses[test] = ((fitted.predict_proba(X[test]) - truth) ** 2).sum(axis=1)
        else:
            losses[test] = (fitted.predict(X[test]) - y[test]) ** 2
    return losses


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (DecisionTreeRegressor, make_friedman1(60, noise=2, random_state=0)),
        (DecisionTreeClassifier, load_wine(return_X_y=True)),
    ],
)
def test_the_curve_is_what_refitting_at_each_alpha_gives(kind, data):
    folds = list(KFold(3, shuffle=True, random_state=0).split(data[0]))
    curve = kind(ccp_alpha="cv", cv=folds).fit(*data).pruning_curve_
    assert curve.n_leaves[-1] == 1
    for k, alpha in enumerate([*curve.ccp_alphas[:-1], 1e9]):
        pruned = kind(ccp_alpha=max(alpha, 1e-300))
        losses = held_out_losses(pruned, *data, folds)
        assert curve.error[k] == pytest.approx(losses.mean())
        assert curve.std_error[k] == pytest.approx(losses.std() / np.sqrt(len(losses)))
        assert curve.n_leaves[k] == pruned.fit(*data).get_n_leaves()


def test_cv_takes_the_lowest_error_and_1se_the_smallest_tree_near_it():
    X, y = make_friedman1(3000, noise=3, random_state=0)
    best, small = (DecisionTreeRegressor(ccp_alpha=rule).fit(X, y) for rule in ("cv", "1se"))
    curve = best.pruning_curve_
    assert curve.error[curve.chosen] == curve.error.min()
    near = curve.error <= curve.error.min() + curve.std_error[curve.chosen]
    assert small.get_n_leaves() == curve.n_leaves[near].min() < best.get_n_leaves()
    again = DecisionTreeRegressor(ccp_alpha=small.ccp_alpha_).fit(X, y)
    np.testing.assert_array_equal(again.predict(X), small.predict(X))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("unit", [1, 1e-120])
def test_a_noisy_step_is_pruned_to_two_leaves_and_noise_to_one(criterion, unit):
    random = np.random.default_rng(0)
    X, noise = random.random((600, 3)), random.poisson(20, 600) + random.random(600)
    pruned = DecisionTreeRegressor(criterion=criterion, ccp_alpha="1se")
    assert pruned.fit(X, (noise + 20 * (X[:, 1] > 0.5)) * unit).get_n_leaves() == 2
    assert pruned.fit(X, noise * unit).get_n_leaves() == 1


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_tiny_table_can_be_pruned(rows):
    fitted = DecisionTreeClassifier(ccp_alpha="1se").fit([[k] for k in range(rows)], range(rows))
    assert fitted.get_n_leaves() == 1
