"""A model in other forms, each with the same predictions: text, SQL, ONNX, Python, scikit-learn."""

from importlib import import_module
from typing import Any

# Names load on first use: each form has a library that the others do not need.
_HOMES = {
    "export_text": "text",
    "from_sklearn": "sklearn_in",
    "to_dot": "dot",
    "to_onnx": "onnx_graph",
    "to_python": "python",
    "to_sklearn": "sklearn_out",
    "to_sql": "sql",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
