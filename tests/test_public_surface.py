"""Programs written against a release keep working, so lines of public_surface.txt only get added.

`python tests/test_public_surface.py` prints today's surface.
"""

import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import typer

import masame
from masame.cli import app

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = (masame, masame.dask, masame.export, masame.formulas, masame.plot)
# These classes have more attributes, which are masame's own.
ONLY = {
    "Model": ("classes_", "explain", "predict", "predict_proba"),
    "Comparison": ("best", "chosen", "models", "reason", "table", "to_dict"),
}


def parameters(name, function):
    """One line each, so that adding a keyword changes no other line."""
    yield name
    listed = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(listed):
        default = "" if p.default is p.empty else f"={getattr(p.default, '__name__', p.default)!r}"
        yield f"{name}({'*' if p.kind is p.KEYWORD_ONLY else place}: {p.name}{default})"


def members(name, thing):
    """Methods and attributes, but not those that scikit-learn's base classes supply."""
    kind = type(thing)
    own = {a for c in kind.__mro__ if c.__module__.startswith("masame") for a in vars(c)}
    for attribute in ONLY.get(kind.__name__, sorted(own | getattr(thing, "__dict__", {}).keys())):
        if attribute.startswith("_") or attribute.endswith("_request"):
            continue
        if inspect.isfunction(method := getattr(kind, attribute, None)):
            yield from parameters(f"{name}.{attribute}", method)
        else:
            yield f"{name}.{attribute}"


def python_names():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = np.arange(40) % 2
    for module in MODULES:
        for short in sorted(module.__all__):
            name, thing = f"{module.__name__}.{short}", getattr(module, short)
            if inspect.isfunction(thing) or hasattr(thing, "fit"):
                yield from parameters(name, thing)
            else:
                yield name
            if hasattr(thing, "fit"):
                yield from members(name, thing().fit(X, y))
    line = masame.LinearRegression().fit(X, y)
    tree = masame.DecisionTreeRegressor().fit(X, y)
    frame = masame.read_table(Path(__file__).parents[1] / "examples" / "penguins.csv")[4:200]
    yield from members("masame.Model", line.model_)
    yield from members("masame.Explanation", line.explain(X[:1])[0])
    yield from members("summary()", line.summary())
    yield from members("tree_", tree.tree_)
    yield from members("compare()", masame.compare(frame, "year", features=["species"], cv=2))


def choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for part in get_args(annotation) for choice in choices(part)]


def command_line():
    root = typer.main.get_command(app)
    for name, command in [("", root), *sorted(root.commands.items())]:
        for place, p in enumerate(command.params):
            flag = p.opts[0] if p.opts[0].startswith("-") else f"{place}: {p.name}"
            yield " ".join(filter(None, ["masame", name, f"{flag}={p.default!r}"]))
            declared = inspect.signature(command.callback).parameters[p.name].annotation
            yield from (f"masame {name} {flag} {choice}" for choice in choices(declared))


def surface():
    return [*python_names(), *command_line()]


def test_nothing_public_is_lost_and_nothing_is_added_by_accident():
    pinned, today = set(PINNED.read_text("utf-8").splitlines()), set(surface())
    assert not pinned - today, "This breaks programs written against a release."
    assert not today - pinned, "If this is meant to be public for good, pin it."


if __name__ == "__main__":
    print(*surface(), sep="\n")
