import ast
import datetime as dt
import sys

import numpy as np
import polars as pl
import pytest

from masame.data.schema import Column
from masame.export import to_python
from masame.model.terms import Term
from tests.random_models import balanced_tree, edge_rows, equation_model, random_model

pytestmark = pytest.mark.filterwarnings("ignore:Training never saw")


def predictor(model):
    module = {}
    exec(to_python(model), module)
    return module["predict"]


def test_it_imports_only_the_standard_library():
    source = ast.parse(to_python(random_model("softmax", 0, 30)))
    imports = [n for n in ast.walk(source) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert {alias.name for n in imports for alias in n.names} <= sys.stdlib_module_names


def test_rows_may_be_dicts_tuples_or_pandas_records():
    model = random_model("numbers", 0, 60)
    frame, predict = edge_rows(model, 0), predictor(model)
    for rows in (frame.to_dicts(), frame.rows(), frame.to_pandas().to_dict("records")):
        assert list(map(predict, rows)) == model.predict(frame).tolist()


def test_a_chain_deeper_than_python_can_indent_still_runs():
    predict = predictor(balanced_tree(np.arange(3000.0), chain=True))
    assert [predict([x]) for x in (0, 1500, 4000)] == [0, 1500, 3000]


def test_a_zoned_time_is_read_on_the_training_clock():
    model = balanced_tree([19723.5], Column("x", "datetime", time_zone="Asia/Tokyo"))
    moments = [dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC) for hour in (3, 4)]
    found = [predictor(model)([moment]) for moment in moments]
    assert found == model.predict(pl.DataFrame({"x": moments})).tolist() == [0, 1]


def test_a_gap_that_the_model_refuses_is_refused():
    predict = predictor(equation_model([Column("x", "number")], [Term(0, low=0, high=1)], [[2.0]]))
    assert predict({"x": 5}) == 2
    with pytest.raises(ValueError, match="gap"):
        predict({"x": None})
