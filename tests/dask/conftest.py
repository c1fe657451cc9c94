import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from masame.dask.connecting import local_cluster


@pytest.fixture(scope="package")
def two_workers():
    with (
        local_cluster(n_workers=2, threads_per_worker=1, processes=True) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def client(two_workers, one_thread):
    with dask.config.set(scheduler=two_workers), two_workers.as_current():
        yield two_workers


@pytest.fixture(scope="session")
def cut():
    """Cuts a frame at the given rows. The divisions are unknown."""

    def at(frame, *rows):
        edges = [0, *rows, len(frame)]
        parts = [frame.iloc[edges[k] : edges[k + 1]] for k in range(len(edges) - 1)]
        return dd.from_delayed([dask.delayed(p) for p in parts], meta=frame.iloc[:0])

    return at


@pytest.fixture(scope="session")
def houses():
    """In order of city, so that most levels are absent from most partitions."""
    random, n = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "area": random.lognormal(4, 0.5, n),
            "age": np.where(random.random(n) < 0.1, np.nan, random.integers(0, 40, n)),
            "city": np.sort(random.choice(["京都", "大阪", "東京", "札幌", "那覇"], n))[::-1],
            "built": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n), "D"),
            "garden": random.random(n) < 0.3,
            "w": random.integers(0, 4, n) * 0.7,
        }
    )
    frame["price"] = (
        frame.area * np.where(frame.city == "東京", 3, 1)
        - frame.age.fillna(60)
        + 20 * frame.garden
        + random.normal(0, 25, n)
    )
    frame["band"] = pd.qcut(frame.price, 3, labels=False).map({0: "low", 1: "mid", 2: "high"})
    frame["sold"] = frame.price + random.normal(0, 40, n) > 60
    frame.loc[random.random(n) < 0.05, "city"] = None
    return frame
