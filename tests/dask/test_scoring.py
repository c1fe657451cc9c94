import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest

import masame

INPUTS = ["area", "age", "city", "built", "garden"]
CUTS = (0, 700, 700, 701, 2000)
METHODS = ["predict", "predict_proba", "predict_log_proba", "decision_function", "apply"]
MODELS = {
    "least squares": (masame.LinearRegression(missing="mean"), "price"),
    "two numbers": (masame.LinearRegression(missing="mean"), ["price", "w"]),
    "ridge": (masame.Ridge(missing="mean"), ["price"]),
    "two classes": (masame.LogisticRegression(missing="mean"), "sold"),
    "three classes": (masame.LogisticRegression(missing="mean"), "band"),
    "two labels": (masame.DecisionTreeClassifier(max_depth=3), ["sold", "garden"]),
    "linear tree": (masame.LinearTreeClassifier(max_leaves=2), "band"),
}


def without_computing():
    return dask.config.set(scheduler=lambda *_, **__: pytest.fail("the data was computed"))


@pytest.fixture(scope="module", params=MODELS)
def fitted(request, houses):
    model, target = MODELS[request.param]
    return model.fit(houses[INPUTS], houses[target]), target


def test_every_answer_is_lazy_and_equals_that_in_memory(fitted, houses, cut):
    model, parts = fitted[0], cut(houses, *CUTS)
    for name in [*METHODS, "predict_interval"]:
        if not hasattr(model, name):
            continue
        with without_computing():
            lazy = getattr(model, name)(parts)
        wanted = getattr(model, name)(houses)
        if not isinstance(wanted, list | tuple):
            lazy, wanted = [lazy], [wanted]
        for array, values in zip(lazy, wanted, strict=True):
            assert (array.dtype, array.shape[1:]) == (values.dtype, values.shape[1:])
            if name == "predict_interval":
                np.testing.assert_allclose(array.compute(), values, 1e-12)
            else:
                np.testing.assert_array_equal(array.compute(), values, name)


def test_the_score_is_scikit_learns(fitted, houses, cut):
    (model, target), parts = fitted, cut(houses, *CUTS)
    for lazy, weights in ((None, None), (parts.w, houses.w)):
        found = model.score(parts[INPUTS], parts[target], lazy)
        assert found == pytest.approx(model.score(houses[INPUTS], houses[target], weights), 1e-12)


def test_a_loaded_model_predicts_lazily_on_a_cluster(client, houses, cut, tmp_path):
    fitted = masame.LogisticRegression(missing="mean").fit(houses[INPUTS], houses.band)
    masame.save(fitted, tmp_path / "model.json")
    model, parts = masame.load(tmp_path / "model.json"), cut(houses, *CUTS)
    with without_computing():
        lazy = model.predict(parts), model.predict_proba(parts)
    labels, shares = dask.compute(*lazy)
    np.testing.assert_array_equal(labels, fitted.predict(houses))
    np.testing.assert_array_equal(shares, fitted.predict_proba(houses))
    assert fitted.score(parts, parts.band) == pytest.approx(np.mean(labels == houses.band))


def test_predictions_become_a_column_of_the_frame_that_they_came_from(houses, tmp_path):
    dd.from_pandas(houses, 6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = masame.Ridge(missing="mean").fit(houses[INPUTS], houses.price)
    for X in (frame, frame[INPUTS]):
        found = frame.assign(guess=model.predict(X))[["price", "guess"]].compute()
        np.testing.assert_array_equal(found.price, houses.price)
        np.testing.assert_array_equal(found.guess, model.predict(houses))


def test_an_array_keeps_its_chunks_known_or_not():
    X = np.random.default_rng(0).normal(size=(50, 3))
    model, lazy = masame.Ridge().fit(X, X.sum(axis=1)), da.from_array(X, (20, 2))
    assert model.predict(lazy).chunks == ((20, 20, 10),)
    found = model.predict(lazy[lazy[:, 0] > 0])
    np.testing.assert_array_equal(found.compute(), model.predict(X[X[:, 0] > 0]))


def test_a_wrong_call_fails_at_once_and_a_wrong_cell_names_its_partition(houses, cut):
    model = masame.LinearRegression().fit(houses[["area"]], houses.price)
    parts = cut(houses, 1000)
    with without_computing():
        with pytest.raises(ValueError, match='no column "area"'):
            model.predict(parts[["age"]])
        with pytest.raises(ValueError, match="kind must be"):
            model.predict_interval(parts, kind="wide")
    gappy = cut(houses.assign(area=houses.area.where(houses.index != 1004)), 1000)
    with pytest.raises(ValueError, match=r"In partition 1 .* row 5,"):
        model.predict(gappy).compute()
    with pytest.raises(ValueError, match=r"In partition 1 .* row 5,"):
        model.score(gappy, gappy.price)
    with pytest.raises(ValueError, match="sample_weight must be finite, and 0 or more"):
        model.score(parts, parts.price, -parts.w)
    with pytest.raises(ValueError, match="y has 2 columns, but the model has 1"):
        model.score(parts, parts[["price", "w"]])
    with pytest.raises(ValueError, match="nothing to score"):
        model.score(parts, parts.price, 0 * parts.w)
