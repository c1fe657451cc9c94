import warnings

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import masame
from masame import LinearRegression, LogisticRegression, Ridge, RidgeCV

ESTIMATORS = [
    LinearRegression(),
    LinearRegression(covariance="HC3"),
    LinearRegression(positive=True),
    Ridge(),
    Ridge(1e-9, positive=True),
    RidgeCV(),
    LogisticRegression(),
    LogisticRegression(C=np.inf),
]


def awkward_frame(random):
    """Few rows, with constant, copied, empty, tiny, huge and text columns."""
    rows = int(random.choice([2, 3, 5, 12, 40, 150]))
    columns = {}
    for name in "abcde"[: random.integers(1, 6)]:
        options = [
            random.normal(size=rows) * 10.0 ** random.choice([0, 0, 8, -8, 100, -100]),
            random.integers(0, 2, rows) + random.choice([0, 1e9]),
            np.full(rows, random.choice([0, 0.3, np.nan])),
            random.integers(0, random.choice([1, 3, 120]), rows).astype(str),
            *list(columns.values())[:1],
        ]
        column = pd.Series(options[random.integers(len(options))])
        columns[name] = column.mask(random.random(rows) < random.choice([0, 0, 0.3]))
    return pd.DataFrame(columns)


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.sampled_from(ESTIMATORS), st.booleans())
def test_any_table_fits_no_worse_than_a_constant_and_survives_saving(
    tmp_path_factory, seed, estimator, fit_intercept
):
    random = np.random.default_rng(seed)
    frame = awkward_frame(random)
    estimator = clone(estimator).set_params(missing="mean", fit_intercept=fit_intercept)
    weights = random.choice([0.5, 1, 4], len(frame))
    weights[2:] *= random.random(len(frame) - 2) > 0.1
    classifies = isinstance(estimator, LogisticRegression)
    y = (
        np.arange(len(frame)) % random.integers(2, 4)
        if classifies
        else random.normal(size=len(frame))
    )
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", masame.MasameWarning)
        model = estimator.fit(frame, y, weights).model_
        path = tmp_path_factory.getbasetemp() / "awkward.json"
        masame.save(model, path)
        assert masame.load(path).predict(frame).tolist() == model.predict(frame).tolist()
        if model.record.inference is not None:
            assert "nan" not in str(estimator.summary())
        kept = weights > 0
        frame, y, weights = frame[kept], y[kept], weights[kept]
        if classifies:
            shares = np.bincount(y, weights) / weights.sum()
            guess = shares[y] if fit_intercept else np.full(len(y), 1 / len(set(y)))
            losses = -np.log([model.predict_proba(frame)[np.arange(len(y)), y], guess])
        else:
            guess = np.average(y, weights=weights) * fit_intercept
            losses = np.array([model.predict(frame) - y, guess - y]) ** 2
    assert losses[0] @ weights <= losses[1] @ weights * (1 + 1e-5)
