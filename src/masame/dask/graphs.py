"""The one shape of work that every pass has: measure each part, and merge in a fixed order."""

from collections.abc import Callable, Sequence
from typing import Any

from dask import delayed
from dask.delayed import Delayed

_FAN_IN = 4


def opaque(value: Any) -> Delayed:
    """Sent to each worker once, and not searched for Dask collections on the way."""
    return delayed(_Sealed(value), traverse=False)


class _Sealed:
    def __init__(self, value: Any) -> None:
        self.value = value


def merged(parts: Sequence[Delayed], merge: Callable[[Any, Any], Any]) -> Delayed:
    """The order depends on the number of parts alone, so a retry changes no bit of the result."""
    sealed, task = opaque(merge), delayed(_merge)
    while len(parts) > 1:
        parts = [task(sealed, *parts[k : k + _FAN_IN]) for k in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _merge(merge: _Sealed, total: Any, *others: Any) -> Any:
    for other in others:
        total = merge.value(total, other)
    return total
