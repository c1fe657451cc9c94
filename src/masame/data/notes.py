"""How masame tells its user about a decision, and quotes the user's own words."""

import difflib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from sys import _getframe

_PACKAGE = str(Path(__file__).parent.parent)
_LONGEST_QUOTE = 60
_gathered: ContextVar[list[str] | None] = ContextVar("gathered", default=None)


class MasameWarning(UserWarning):
    """Something was dropped, guessed or reinterpreted, or a result needs care."""


def note(message: str) -> None:
    """Warn in one line, from the caller's code. The terminal prints these on standard error."""
    if (messages := _gathered.get()) is not None:
        messages.append(message)
        return
    frame, level = _getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MasameWarning, stacklevel=level)


@contextmanager
def gathered_notes() -> Iterator[list[str]]:
    """Lists this thread's notes instead of warning. Catching warnings would affect every thread."""
    messages: list[str] = []
    token = _gathered.set(messages)
    try:
        yield messages
    finally:
        _gathered.reset(token)


def printable(text: str) -> str:
    """The text on one line, with its control characters spelled out instead of obeyed."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\u3000\xa0" else repr(c)[1:-1] for c in text)


def quoted(value: object) -> str:
    """A name or cell as it appears in a message."""
    if not isinstance(value, str):
        return printable(str(value))
    short = value if len(value) <= _LONGEST_QUOTE else value[:_LONGEST_QUOTE] + "…"
    return f'"{printable(short)}"'


def listed(values: Sequence[object], most: int = 5) -> str:
    """`"a", "b" and "c"`, or the first few and a count of the rest."""
    shown = [quoted(value) for value in values[:most]]
    if len(values) > most:
        shown.append(f"{len(values) - most:,} more")
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def no_such_column(name: str, names: Iterable[str], owner: str = "The table") -> ValueError:
    """The error for a column that is not there, with the nearest name if one is near."""
    by_lower = {other.lower(): other for other in names}
    near = difflib.get_close_matches(name.lower(), list(by_lower), n=1)
    if near:
        way_out = f"Did you mean {quoted(by_lower[near[0]])}?"
    else:
        way_out = f"Its columns are {listed(list(by_lower.values()), 12)}."
    return ValueError(f"{owner} has no column {quoted(name)}. {way_out}")
