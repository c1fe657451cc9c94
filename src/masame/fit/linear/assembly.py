"""A model of one leaf, from a coding and its coefficients."""

from collections.abc import Callable

import numpy as np

from masame.data.cells import Floats
from masame.fit.checks import recorded
from masame.fit.linear.coding import Coding
from masame.fit.linear.moments import Moments
from masame.fit.linear.settings import LinearSettings
from masame.model.inference import Inference
from masame.model.links import Link
from masame.model.model import Model
from masame.model.nodes import Nodes
from masame.model.record import Record

_HUGE = float(np.finfo(np.float64).max)


def assemble(
    learner: str,
    settings: LinearSettings,
    coding: Coding,
    moments: Moments,
    theta: Floats,
    infer: Callable[[list[int]], Inference] | None = None,
    class_shares: Floats | None = None,
) -> Model:
    """`theta` is equations × (written terms, then groups' intercepts).

    `infer` is given the positions of the estimated terms among the model's.
    """
    count = coding.n_written
    intercept, coefficients = coding.in_user_units(theta[:, :count], theta[:, count:])
    terms, estimated = coding.equation(intercept, coefficients, settings.missing == "mean")
    link: Link = "identity"
    if class_shares is None:
        value = moments.mean[count:] / coding.target_scale
        with np.errstate(over="ignore"):
            deviations = np.sqrt(moments.squares[count:] / moments.weight) / coding.target_scale
            impurity = min(float(deviations @ deviations) / len(value), _HUGE)
    else:
        value, impurity = class_shares, 1 - float(class_shares @ class_shares)
        link = "logistic" if len(theta) == 1 else "softmax"
    nodes = Nodes.single(moments.rows, moments.weight, impurity, value)
    importances = _importances(coding, moments, theta)
    record = Record(learner, recorded(settings), importances, infer(estimated) if infer else None)
    return Model(coding.schema, nodes, terms, link, record)


def _importances(coding: Coding, moments: Moments, theta: Floats) -> list[float]:
    """Each column's share of the standard deviations of what the columns add to the equations."""
    count, shares = coding.n_written, coding.shares()
    effects = np.empty((len(theta), len(coding.column)))
    effects[:, coding.written] = theta[:, :count]
    effects[:, ~coding.written] = theta[:, count + 1 :] - theta[:, count : count + 1]
    variances = np.zeros(len(coding.column))
    variances[coding.written] = moments.squares[:count] / moments.weight
    # A filled value is uncorrelated with its gaps' term, so those two variances add.
    by_term = np.einsum("kj,kj,j->j", effects, effects, variances)
    by_column = np.bincount(coding.column, by_term, len(coding.schema.columns)).astype(np.float64)
    for j in coding.references:
        own = coding.terms_of(j)
        by_column[j] = (
            effects[:, own] ** 2 @ shares[own] - (effects[:, own] @ shares[own]) ** 2
        ).sum()
    deviations = np.sqrt(np.maximum(by_column, 0))
    return (deviations / (deviations.sum() or 1)).tolist()
