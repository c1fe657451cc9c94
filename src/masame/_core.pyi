"""Loops over rows. Private: callers check their input first."""

from typing import Annotated

import numpy
from numpy.typing import NDArray

def lanes() -> int:
    """The number of doubles in the vectors that the kernels use."""

class Sparse:
    """A view of compressed rows."""

    def __init__(
        self,
        start: Annotated[NDArray[numpy.int64], dict(order="C", device="cpu", writable=False)],
        column: Annotated[NDArray[numpy.int32], dict(order="C", device="cpu", writable=False)],
        value: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)],
        columns: int,
    ) -> None: ...

def survey(
    values: Annotated[NDArray, dict(shape=(None, None), device="cpu", writable=False)] | Sparse,
    weights: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)]
    | None,
    threads: int,
) -> tuple[NDArray[numpy.float64], NDArray[numpy.float64], NDArray[numpy.int64]]:
    """Each column's lowest value, highest value and number of gaps."""

class Predictor:
    def __init__(
        self,
        nodes: object,
        terms: object,
        is_category: Annotated[NDArray[numpy.bool_], dict(order="C", device="cpu", writable=False)],
    ) -> None: ...
    def leaves(
        self,
        values: Annotated[NDArray, dict(shape=(None, None), device="cpu", writable=False)] | Sparse,
        threads: int,
    ) -> NDArray[numpy.int64]: ...
    def scores(
        self,
        values: Annotated[NDArray, dict(shape=(None, None), device="cpu", writable=False)] | Sparse,
        threads: int,
    ) -> tuple[NDArray[numpy.float64], bool]:
        """Rows × equations, and whether all are finite."""
