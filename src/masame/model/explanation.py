"""Why a row gets its prediction."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from masame.model.model import Model


class Explanation:
    pass


def explain_rows(model: "Model", X: Any) -> list[Explanation]:
    raise NotImplementedError
