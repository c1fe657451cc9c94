"""Loops over rows. Private: callers check their input first."""

import enum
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

class Curvature(enum.Enum):
    """What to compute of the logistic loss's Hessian."""

    NONE = 0

    DIAGONAL = 1

    FULL = 2

    ALONG = 3

class Design:
    """Rows of a linear model: see core/linear/passes.hpp."""

    def __init__(
        self,
        terms: Sparse | Annotated[NDArray, dict(shape=(None, None), device="cpu", writable=False)],
        targets: Annotated[NDArray, dict(shape=(None, None), device="cpu", writable=False)],
        weights: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)]
        | None,
        groups: Annotated[NDArray[numpy.int32], dict(order="C", device="cpu", writable=False)]
        | None,
        threads: int,
    ) -> None: ...
    def cross_products(
        self, diagonal_only: bool
    ) -> tuple[
        NDArray[numpy.float64],
        NDArray[numpy.float64],
        NDArray[numpy.float64],
        NDArray[numpy.float64],
        NDArray[numpy.float64],
    ]: ...
    def group_sums(
        self,
        centre: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)],
        groups: int,
    ) -> NDArray[numpy.float64]: ...
    def triangular_factor(
        self,
        centres: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)],
    ) -> NDArray[numpy.float64]: ...
    def centred_rows(
        self,
        centres: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)],
        begin: int,
        end: int,
    ) -> NDArray[numpy.float64]: ...
    def residuals(
        self,
        high: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)],
        low: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)],
        keep_values: bool = False,
    ) -> tuple[
        NDArray[numpy.float64],
        NDArray[numpy.float64],
        NDArray[numpy.float64],
        NDArray[numpy.float64],
    ]: ...
    def logistic_pass(
        self,
        classes: Annotated[NDArray[numpy.int32], dict(order="C", device="cpu", writable=False)],
        centre: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)],
        theta: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)],
        wanted: Curvature,
        direction: Annotated[NDArray[numpy.float64], dict(order="C", device="cpu", writable=False)]
        | None = None,
    ) -> tuple[float, NDArray[numpy.float64], NDArray[numpy.float64]]: ...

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
