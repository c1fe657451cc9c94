"""Linear trees beside their peers: held-out scores and fit times on a folder of Parquet tables.

    python -m benchmarks.accuracy [FOLDER] [--quick]

The target is each table's last column, and a text target means classes. Fold k of three tests on
`default_rng(0).permutation(n)[k::3]`. The score is R², or Brier skill for classes.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import astuple, dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.harness import SETTLE_SECONDS, SHARED_DATA, duration, print_table, progress, race
from masame import LinearTreeClassifier, LinearTreeRegressor, MasameWarning
from masame.data.threads import thread_count

Problem = tuple[pd.DataFrame, np.ndarray]
SMALL_ROWS = 600
SURVEYS = {"anes96": "vote", "engel": "foodexp", "fair": "affairs", "modechoice": "choice"}


@dataclass(frozen=True)
class Result:
    """Means over the folds."""

    score: float
    seconds: float
    leaves: float
    terms: float


def linear_tree(classify: bool) -> Any:
    return LinearTreeClassifier() if classify else LinearTreeRegressor()


def lightgbm(classify: bool) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if classify else LGBMRegressor)(verbose=-1, n_jobs=thread_count(None))


def linear(classify: bool) -> Any:
    return _encoded(LogisticRegression(max_iter=1000) if classify else RidgeCV())


def tuned_cart(classify: bool) -> Any:
    tree = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(random_state=0)
    sizes = {"max_leaf_nodes": [4, 16, 64, 256, 1024], "min_samples_leaf": [1, 10]}
    return _encoded(GridSearchCV(tree, sizes, cv=3, scoring=score))


def _encoded(model: Any) -> Any:
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
        sparse_threshold=0,
    )
    return make_pipeline(columns, model)


def score(model: Any, X: Any, y: np.ndarray) -> float:
    if y.dtype.kind == "f":
        truth, predicted = y, model.predict(X)
    else:
        labels = np.union1d(model.classes_, y)
        truth, predicted = (y[:, None] == labels).astype(float), np.zeros((len(y), len(labels)))
        predicted[:, np.searchsorted(labels, model.classes_)] = model.predict_proba(X)
    return float(1 - ((truth - predicted) ** 2).sum() / ((truth - truth.mean(axis=0)) ** 2).sum())


def evaluate(make: Callable[[bool], Any], problem: Problem, folds: int) -> Result:
    X, y = problem
    order, found = np.random.default_rng(0).permutation(len(y)), []
    time.sleep(SETTLE_SECONDS)
    for k in range(folds):
        test, train = order[k::3], np.setdiff1d(order, order[k::3])
        model, rows = make(y.dtype.kind != "f"), X.iloc[train]
        start = time.perf_counter()
        model.fit(rows, y[train])
        seconds = time.perf_counter() - start
        size = (model.get_n_leaves(), model.get_n_terms()) if make is linear_tree else (0, 0)
        found.append((score(model, X.iloc[test], y[test]), seconds, *size))
    return Result(*np.mean(found, axis=0))


def read_problem(path: Path) -> Problem:
    *columns, target = pl.read_parquet(path).drop_nulls(pl.last()).iter_columns()
    X = {
        column.name: column.to_physical().cast(pl.Float64).to_numpy()
        if column.dtype.is_numeric() or column.dtype.is_temporal()
        else pd.Categorical(column.cast(pl.String).to_list())
        for column in columns
    }
    y = target.to_numpy().astype(float if target.dtype.is_numeric() else str)
    return pd.DataFrame(X).rename(columns=lambda name: f"x{list(X).index(name)}"), y


def small_problems(problems: dict[str, Problem]) -> dict[str, Problem]:
    """The real tables that scikit-learn and statsmodels ship, and some rows of `problems`."""
    small = {}
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        small[name] = (
            pd.DataFrame(X).add_prefix("x"),
            y.astype(float if name == "diabetes" else str),
        )
    for name, target in SURVEYS.items() if find_spec("statsmodels") else ():
        X = import_module(f"statsmodels.datasets.{name}").load_pandas().data
        y = X.pop(target).to_numpy()
        small[name] = X, y.astype(str if len(set(y)) == 2 else float)
    for name, (X, y) in problems.items():
        rows = np.random.default_rng(1).permutation(len(y))[:SMALL_ROWS]
        small[f"{name}, {len(rows)} rows"] = X.iloc[rows], y[rows]
    return small


def compare(title: str, problems: dict[str, Problem], quick: bool) -> None:
    makers = {"linear": linear, "CART": tuned_cart, "masame": linear_tree, "LightGBM": lightgbm}
    if quick:
        del makers["CART"]
    if not find_spec("lightgbm"):
        del makers["LightGBM"]
        title += " (LightGBM is not installed)"
    results: dict[str, list[Result]] = {name: [] for name in makers}
    for table, problem in problems.items():
        for name, make in makers.items():
            progress(f"{table}: {name}")
            results[name].append(evaluate(make, problem, 1 if quick else 3))
    timed = [name for name in ("masame", "LightGBM") if name in makers]
    for found in results.values():
        scores, seconds, leaves, terms = np.array([astuple(result) for result in found]).T
        found.append(Result(scores.mean(), seconds.sum(), leaves.mean(), terms.mean()))
    rows = [
        [
            table,
            *(f"{found[k].score:.3f}" for found in results.values()),
            f"{results['masame'][k].leaves:.1f}",
            f"{results['masame'][k].terms:,.0f}",
            *(duration(results[name][k].seconds) for name in timed),
            *(
                f"{results['masame'][k].seconds / results[name][k].seconds:.2f}"
                for name in timed[1:]
            ),
        ]
        for k, table in enumerate([*problems, "mean score, total time"])
    ]
    times = [f"{name} fit" for name in timed] + ["time ratio"] * (len(timed) - 1)
    print_table(title, ["table", *makers, "masame leaves", "terms", *times], rows)


def race_large(quick: bool) -> None:
    makers = {"masame": linear_tree} | ({"LightGBM": lightgbm} if find_spec("lightgbm") else {})
    n, rows = 200_000 if quick else 1_000_000, []
    X, numbers = datasets.make_friedman1(n + 50_000, 20, noise=1, random_state=0)
    for job, y in (("regression", numbers), ("two classes", numbers > np.median(numbers))):
        runners: dict[str, Any] = {
            name: lambda make=make, y=y: make(y.dtype.kind != "f").fit(X[:n], y[:n])
            for name, make in makers.items()
        }
        timings = race(job, runners, rounds=1 if quick else 3)
        for name, timing in timings.items():
            ratio, found = (
                timing.seconds / timings["masame"].seconds,
                score(timing.result, X[n:], y[n:]),
            )
            rows.append([job, name, duration(timing.seconds), f"{ratio:.2f}", f"{found:.3f}"])
    header = ["job", "model", "fit", "times masame's", "held-out score"]
    print_table(f"Linear trees on Friedman's first problem, {n:,} × 20", header, rows)


def run(quick: bool, folder: Path = SHARED_DATA / "tables") -> None:
    problems = {path.stem: read_problem(path) for path in sorted(folder.glob("*.parquet"))}
    with warnings.catch_warnings():
        # Folds meet unseen levels, and classes with too few rows to spread over them.
        warnings.simplefilter("ignore", MasameWarning)
        warnings.filterwarnings("ignore", "The least populated class")
        if problems:
            compare("Linear trees on real tables", problems, quick)
        else:
            print(f"\nThere are no Parquet tables in {folder}.")
        compare("Linear trees on small tables", small_problems(problems), quick)
    race_large(quick)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Linear trees beside their peers.")
    parser.add_argument("folder", nargs="?", type=Path, default=SHARED_DATA / "tables")
    parser.add_argument("--quick", action="store_true", help="one fold, and no tuned CART")
    run(**vars(parser.parse_args()))
