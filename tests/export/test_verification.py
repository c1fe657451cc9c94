from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from masame import export
from masame.export.running import Answers
from masame.export.verification import disagreement, verify
from masame.model.terms import Term
from tests.random_models import COLUMNS, SHAPES, edge_rows, equation_model, random_model

pytestmark = pytest.mark.filterwarnings("ignore:Training never saw")


@pytest.mark.parametrize("to", ["sql", "onnx", "python"])
@pytest.mark.parametrize("shape", SHAPES)
def test_no_row_differs_for_any_shape_of_model(shape, to):
    for seed, leaves in enumerate([1, 2, 9, 30]):
        model = random_model(shape, seed + 10, leaves)
        found = verify(model, edge_rows(model, seed), to)
        assert (found.rows, found.differing) == (200, 0)


def test_thresholds_rounded_to_float32_are_caught(monkeypatch):
    model, honest = random_model("numbers", 0, 20, COLUMNS[:3]), export.to_sql
    nodes = replace(model.nodes, threshold=model.nodes.threshold.astype(np.float32))
    rounded, frame = replace(model, nodes=nodes), edge_rows(model, 0)
    monkeypatch.setattr(export, "to_sql", lambda _, *rest: honest(rounded, *rest))
    wrong = np.flatnonzero(model.predict(frame) != rounded.predict(frame)) + 1
    found = verify(model, frame, "sql")
    assert (found.differing, found.first_rows) == (len(wrong), wrong[:5].tolist())
    assert str(found).startswith(f"{len(wrong)} of 200 rows differ from the model in SQLite")
    assert len(wrong)


def test_the_margin_is_a_share_of_the_terms_not_of_their_sum():
    model = equation_model(COLUMNS[:1], [Term(0)], [[1e6]], intercept=[-1e6])
    answers = Answers([], np.array([[1.9e-6], [2.1e-6], [np.nan]]))
    assert disagreement(model, np.ones((3, 1)), answers)[0].tolist() == [False, True, True]


def test_a_label_may_differ_only_at_a_tie():
    model = equation_model(COLUMNS[:1], [Term(0)], [[1.0]], [-1.0], "logistic", "ab")
    values = np.array([[1.0], [1.0], [0.5], [0.5]])
    answers = Answers([["b", "c", "b", "a"]], model.predict_proba(values))
    assert disagreement(model, values, answers)[0].tolist() == [False, True, True, False]


def test_a_respelled_level_is_reported_where_an_export_matches_exactly():
    model = equation_model(COLUMNS[8:9], [Term(0, 1, COLUMNS[8].levels.index("it's"))], [[1.0]])
    frame = pl.DataFrame({COLUMNS[8].name: ["it's", "IT'S"]})
    for to in ("sql", "onnx"):
        with pytest.warns(UserWarning, match='reads "IT\'S" as "it\'s"'):
            assert verify(model, frame, to).first_rows == [2]
    assert not verify(model, frame, "python").differing


def test_a_picture_cannot_be_verified():
    with pytest.raises(ValueError, match='not "dot"'):
        verify(random_model("numbers", 0), None, "dot")
