import os
import signal
import time
from dataclasses import fields

import numpy as np
import pytest

from masame import DecisionTreeRegressor, LinearRegression
from masame.dask import trees
from masame.dask.levels import Limits
from masame.dask.partitions import Partitions

INPUTS = ["area", "age", "city", "built", "garden"]


@pytest.fixture
def kill_in_pass(client, monkeypatch, tmp_path):
    """Arms one pass, counted from 0: the first worker to merge its results kills itself.

    Returns the file in which that worker leaves its process number.
    """
    note, total = tmp_path / "killed", Partitions.total

    def arm(number):
        passes = []

        def fatal_total(rows, parts, merge):
            def fatal_merge(a, b):
                try:
                    with note.open("x") as file:
                        file.write(str(os.getpid()))
                except FileExistsError:
                    return merge(a, b)
                return os.kill(os.getpid(), signal.SIGKILL)

            passes.append(parts)
            return total(rows, parts, fatal_merge if len(passes) == number + 1 else merge)

        monkeypatch.setattr(Partitions, "total", fatal_total)
        return note

    yield arm
    processes_of_both(client)


def processes_of_both(client):
    """Waits for the nanny to replace a dead worker."""
    deadline = time.monotonic() + 120
    while len(found := client.run(os.getpid, on_error="ignore")) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return set(found.values())


@pytest.mark.parametrize(
    ("model", "fatal_pass"),
    [(DecisionTreeRegressor(max_depth=3), 3), (LinearRegression(missing="mean"), 0)],
)
def test_a_worker_killed_during_a_fit_changes_no_bit(
    client, kill_in_pass, houses, cut, monkeypatch, model, fatal_pass
):
    monkeypatch.setattr(trees, "Limits", lambda: Limits(one_worker=0))
    parts, before = cut(houses, 700, 1500, 2200), processes_of_both(client)
    undisturbed = model.fit(parts[INPUTS], parts.price).model_
    note = kill_in_pass(fatal_pass)
    found = model.fit(parts[INPUTS], parts.price).model_

    assert {int(note.read_text())} == before - processes_of_both(client)
    for a, b in (found.nodes, undisturbed.nodes), (found.terms, undisturbed.terms):
        for field in fields(a):
            np.testing.assert_array_equal(getattr(a, field.name), getattr(b, field.name))
    in_memory = model.fit(houses[INPUTS], houses.price)
    np.testing.assert_array_equal(found.nodes.threshold, in_memory.model_.nodes.threshold)
    np.testing.assert_allclose(found.predict(houses), in_memory.predict(houses[INPUTS]), 1e-9)
