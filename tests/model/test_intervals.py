import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse, stats

from masame import LinearRegression, MasameWarning
from tests.linear_problems import by_hand, plane, shops


@pytest.mark.parametrize("covariance", ["classical", "HC3"])
@pytest.mark.parametrize("towns", [6, 70])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_intervals_agree_with_statsmodels(covariance, towns, fit_intercept):
    frame, y = shops(900, towns, gaps=True)
    weights, new = np.linspace(1, 3, 900), shops(200, towns, gaps=True, seed=1)[0]
    frame["area"], new["area"] = frame["area"].fillna(50), new["area"].fillna(500)
    fitted = LinearRegression(covariance=covariance, fit_intercept=fit_intercept)
    names = fitted.fit(frame, y, weights).term_names_
    X, X_new = (sm.add_constant(by_hand(f, names))[:, 1 - fit_intercept :] for f in (frame, new))
    result = sm.WLS(y, X, weights).fit(cov_type=covariance.replace("classical", "nonrobust"))
    for kind in ("prediction", "mean"):
        wanted = result.get_prediction(X_new).conf_int(obs=kind == "prediction", alpha=0.2)
        np.testing.assert_allclose(fitted.predict_interval(new, 0.8, kind), wanted.T)


@pytest.mark.parametrize("towns", [6, 70])
def test_an_unseen_level_has_the_interval_of_the_training_mix(towns):
    frame, y = shops(900, towns)
    fitted = LinearRegression().fit(frame, y)
    X = sm.add_constant(by_hand(frame, fitted.term_names_))
    row = np.where(["town" in name for name in fitted.summary().names], X.mean(axis=0), X[0])
    with pytest.warns(MasameWarning, match="Kyoto"):
        found = fitted.predict_interval(frame[:1].assign(town="Kyoto"), kind="mean")
    np.testing.assert_allclose(found, sm.OLS(y, X).fit().get_prediction([row]).conf_int().T)


def test_intervals_far_from_the_origin_keep_their_width():
    t, y = np.arange(30.0), plane(30)[1]
    near, far = (np.column_stack([s, s**2]) for s in (t, t + 1e5))
    wanted = LinearRegression().fit(near, y).predict_interval(near, kind="mean")
    found = LinearRegression().fit(far, y).predict_interval(far, kind="mean")
    np.testing.assert_allclose(found[1] - found[0], wanted[1] - wanted[0], rtol=1e-7)


def test_each_output_has_the_textbook_interval_at_the_mean_row():
    X, y, _ = plane()
    Y = np.column_stack([y, y**2])
    fitted = LinearRegression().fit(X, Y)
    lower, upper = fitted.predict_interval(sparse.csr_array([X.mean(axis=0)]))
    deviation = np.sqrt(((fitted.predict(X) - Y) ** 2).sum(axis=0) / 115 * (1 + 1 / 120))
    np.testing.assert_allclose((upper - lower)[0], 2 * stats.t.ppf(0.975, 115) * deviation)


@pytest.mark.parametrize("options", [{"level": 95}, {"level": 1.0}, {"kind": "confidence"}])
def test_a_wrong_level_or_kind_is_refused(options):
    X, y, _ = plane()
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        LinearRegression().fit(X, y).predict_interval(X, **options)
