import csv
import io
import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from masame.cli import app


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def predictions(self):
        return [float(row["prediction"]) for row in self.rows]


@pytest.fixture
def masame(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and checks that it succeeds, or fails with a message."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, fails=None, stdin=None):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], input=stdin)
        assert (result.exit_code != 0) == (fails is not None), result.stderr
        assert "masame failed" not in result.stderr
        if fails is not None:
            assert fails in result.stderr.splitlines()[-1]
        return Run(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def write(tmp_path):
    return lambda name, text, encoding="utf-8": (tmp_path / name).write_text(text, encoding)


@pytest.fixture
def houses(tmp_path):
    """price = 10 + 2 × area + 30 in Kobe, with a little noise."""
    rng = np.random.default_rng(0)
    area, city = rng.uniform(20, 60, 80).round(1), rng.choice(["Kobe", "Nara"], 80)
    price = (10 + 2 * area + 30 * (city == "Kobe") + rng.normal(0, 0.5, 80)).round(2)
    frame = pl.DataFrame({"area": area, "city": city, "price": price})
    frame.write_csv(tmp_path / "houses.csv")
    return frame


@pytest.fixture
def linear(masame, houses):
    masame("fit houses.csv --target price --model linear --out model.json")
