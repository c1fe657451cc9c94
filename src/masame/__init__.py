"""Models for tables that a person can read."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the terminal does not wait for libraries it never calls.
_HOMES = {
    "DecisionTreeClassifier": "estimators.trees",
    "DecisionTreeRegressor": "estimators.trees",
    "Explanation": "model.explanation",
    "LinearRegression": "estimators.least_squares",
    "LinearTreeClassifier": "estimators.linear_trees",
    "LinearTreeRegressor": "estimators.linear_trees",
    "LogisticRegression": "estimators.logistic",
    "MasameWarning": "data.notes",
    "Model": "model.model",
    "Ridge": "estimators.ridge",
    "RidgeCV": "estimators.ridge",
    "compare": "fit.comparison",
    "export_text": "export.text",
    "from_sklearn": "export.sklearn_in",
    "load": "model.storage",
    "read_table": "data.reading",
    "save": "model.storage",
    "write_report": "report.page",
}
_MODULES = ("dask", "export", "formulas", "plot")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES, "__version__"])
