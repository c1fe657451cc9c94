import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import masame
from masame import plot
from masame.plot.regions import leaf_rectangles
from masame.plot.scales import Scale

XOR = np.random.default_rng(0).normal(size=600).reshape(300, 2)
SIGN = XOR[:, 0] * XOR[:, 1] > 0


@given(st.integers(0, 10**6), st.permutations(range(4)))
def test_rectangles_tile_the_plane_and_each_is_the_leaf_of_its_points(seed, order):
    random = np.random.default_rng(seed)
    values = np.column_stack([random.integers(0, 5, (60, 2)), random.normal(size=(60, 2))])
    values[random.random(values.shape) < 0.1] = np.nan
    tree = masame.DecisionTreeRegressor(max_depth=5, categorical_features=[0, 1])
    model = tree.fit(values, random.normal(size=60)).model_
    values, pair = model.encode(values), order[:2]
    scales = {j: Scale.of(model.schema.columns[j], values[:, j]) for j in pair}
    area = 0
    for leaf, across, up in leaf_rectangles(model, scales, values[0]):
        for spans in ((a, b) for a in across for b in up):
            row = values[:1].copy()
            for j, (low, high) in zip(pair, spans, strict=True):
                row[0, j] = low + 0.5 if scales[j].levels else high
            assert model.leaves(row)[0] == leaf
            area += np.prod(np.diff(spans))
    assert area == pytest.approx(np.prod([s.high - s.low for s in scales.values()]))


def test_a_tree_is_rectangles_coloured_by_its_predictions():
    model = masame.DecisionTreeClassifier(max_depth=4).fit(XOR, SIGN)
    ax = plot.decision_regions(model, XOR, SIGN)
    shapes = ax.collections[0]
    centres = [path.get_extents().corners().mean(axis=0) for path in shapes.get_paths()]
    pairs = set(zip(model.predict(centres), map(to_hex, shapes.get_facecolors()), strict=True))
    assert (len(centres), len(ax.images), ax.get_title()) == (model.get_n_leaves(), 0, "")
    assert len(pairs) == len({colour for _, colour in pairs}) == 2


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_any_estimator_gets_a_grid_in_the_form_of_its_own_frame(kind):
    X = kind({"shop": ["a", "b", "b"] * 100, "u": XOR[:, 0], "v": XOR[:, 1]})
    coding = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(coding, KNeighborsClassifier(algorithm="kd_tree")).fit(X, SIGN)
    ax = plot.decision_regions(model, X, SIGN)
    picture = ax.images[0].get_array()
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()) == ("u", "v", "Held at shop = b")
    assert to_hex(picture[100, 100]) == to_hex(picture[300, 300]) != to_hex(picture[100, 300])


def test_large_data_is_thinned_and_a_rare_class_survives():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    y = np.where(np.arange(len(X)) < 3, 2, X[:, 0] > 0)
    ax = plot.decision_regions(masame.DecisionTreeClassifier(max_depth=1).fit(X, y), X, y)
    counts = [len(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]
    assert (min(counts), sum(counts) < 2100) == (3, True)


@pytest.mark.parametrize(
    ("features", "message"), [(["x0"], "two different"), ([0, 5], "5 is not"), ("ab", "two")]
)
def test_features_must_be_two_columns(features, message):
    with pytest.raises(ValueError, match=message):
        plot.decision_regions(
            masame.LogisticRegression().fit(XOR, SIGN), XOR, SIGN, features=features
        )
