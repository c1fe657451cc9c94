import contextlib
import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from masame import LinearRegression, LogisticRegression
from masame.model.inference import Inference
from masame.model.intervals import interval_of_encoded
from masame.model.summary import summarize
from tests.linear_problems import shops

DAMAGE = [None, [], [[]], 0, 1, -1, 10**6, 1e308, 1e-320, 0.5, True]


def places(data):
    """Every container with one of its keys, looking only at the ends of a list."""
    found, pending = [], [data]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else {0, len(holder) - 1}:
            found.append((holder, key))
            if holder[key] and isinstance(holder[key], dict | list):
                pending.append(holder[key])
    return found


@pytest.mark.parametrize("case", ["robust", "grouped", "classes"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_inference_is_refused_or_harmless(case):
    frame, y = shops(700, 66 if case == "grouped" else 3)
    if case == "classes":
        model = LogisticRegression(C=np.inf).fit(frame, np.arange(700) % 3).model_
    else:
        model = LinearRegression(covariance="HC1").fit(frame, y).model_
    model.record.inference.check(model.schema, model.terms, model.link)
    data, rows, refused = msgspec.to_builtins(model.record.inference), model.encode(frame[:3]), 0
    for turn, (holder, key) in enumerate(places(data)):
        sound = holder[key]
        for holder[key] in DAMAGE[turn % 2 :: 2] if case == "grouped" else DAMAGE:
            try:
                inference = msgspec.json.decode(json.dumps(data), type=Inference)
                inference.check(model.schema, model.terms, model.link)
            except (ValueError, msgspec.ValidationError):
                refused += 1
                continue
            damaged = replace(
                model, record=msgspec.structs.replace(model.record, inference=inference)
            )
            assert str(summarize(damaged))
            with contextlib.suppress(ValueError):
                assert interval_of_encoded(damaged, rows)[0].shape == (3,)
        holder[key] = sound
    assert refused > 50
