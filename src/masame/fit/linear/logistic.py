"""Logistic regression, for two classes or many.

Adding one equation to every class's changes no probability, so the first class's is held at zero
while fitting. The penalty is on all K equations, and is least when they sum to zero; in terms of
the K − 1 differences from the first, that least value is Σ (δₖₗ − 1/K) θₖ·θₗ.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np
from numpy.typing import NDArray

from masame.data.cells import Floats
from masame.data.columns import match_labels
from masame.data.notes import listed, note, quoted
from masame.data.schema import Output
from masame.data.table import Table
from masame.fit.linear.assembly import assemble
from masame.fit.linear.block import Block
from masame.fit.linear.design import Blocks, Design, Rows, prepare, present
from masame.fit.linear.factor import EPSILON, Factor, factorize
from masame.fit.linear.newton import MOST_DIRECT_UNKNOWNS, Descent, Objective, minimize
from masame.fit.linear.settings import COLLINEAR, LogisticSettings
from masame.fit.linear.solvers import needs_iteration, warn_of_collinearity
from masame.fit.linear.uncertainty import coefficient_errors, geometry_of, variance_inflation
from masame.model.inference import Inference, Likelihood
from masame.model.model import Model
from masame.model.terms import TermKind

# The log-odds of a class without rows: a probability of zero, within rounding.
_NEVER = -50.0


@dataclass(frozen=True, eq=False)
class LogisticFit:
    model: Model
    iterations: int


def fit_logistic(rows: Table | Rows, settings: LogisticSettings) -> Model:
    return solve_logistic(rows, settings).model


def solve_logistic(rows: Table | Rows, settings: LogisticSettings) -> LogisticFit:
    rows = present(rows)
    output = _only_output(rows.schema.outputs)
    totals = Blocks(rows, _class_totals).reduce(np.asarray, add)
    multipliers = _class_multipliers(output, totals, settings.class_weight)
    totals = totals * multipliers
    if not totals.any():
        raise ValueError("class_weight gives every row a weight of zero.")
    convert = partial(_reweighed, multipliers=multipliers, seen=totals > 0)
    design = prepare(rows, settings, penalized=math.inf > settings.C, convert=convert)
    if (classes := int(np.count_nonzero(totals))) == 1:
        theta = np.zeros((0, design.n_terms + 1))
        return LogisticFit(_model(design, settings, theta, totals, None), 0)

    problem = _Problem.of(design, settings, classes)
    descent = problem.descend(totals[totals > 0], settings)
    if descent.adrift is not None:
        _warn_of_separation(design, problem.in_terms(descent.adrift), settings)
        if settings.if_separated == "penalize":
            milder = replace(settings, C=1.0, standardize=True)
            problem = _Problem.of(design, milder, classes)
            descent = problem.descend(totals[totals > 0], milder)
    if not descent.converged:
        note(
            f"Logistic regression did not converge in max_iter={settings.max_iter} Newton steps. "
            "Raise max_iter, or lower C."
        )
    infer = None
    if problem.has_errors and descent.converged and descent.adrift is None and totals.all():
        infer = partial(problem.inference, descent.theta, totals, settings)
    theta = problem.in_terms(descent.theta)
    return LogisticFit(_model(design, settings, theta, totals, infer), descent.iterations)


@dataclass(frozen=True, eq=False)
class _Problem:
    """The objective, and `mapping` from its coordinates to the terms if it has its own."""

    design: Design
    objective: Objective
    factor: Factor | None
    mapping: Floats | None

    @classmethod
    def of(cls, design: Design, settings: LogisticSettings, classes: int) -> "_Problem":
        count, coding, moments = design.n_terms, design.coding, design.moments
        penalty, factor = _penalty(design, settings), None
        if not needs_iteration(design):
            # The Hessian starts near a quarter of the cross-products.
            factor = factorize(design, COLLINEAR, 4 * penalty if math.inf > settings.C else None)
        if factor is not None and math.inf == settings.C:
            warn_of_collinearity(
                coding, moments, design.centred.totals, factor.entangled, COLLINEAR
            )
        centre = design.centred.centres[0]
        if design.is_sparse:  # Only terms that are mostly filled can be centred for free.
            centre = centre * (moments.centre != 0)
        mixing = np.eye(classes - 1) - (classes > 2) / classes
        varies = design.centred.totals > (COLLINEAR * moments.sizes) ** 2
        objective = Objective(
            design.blocks,
            centre,
            np.append(penalty, 0),
            mixing,
            None,
            np.append(varies, settings.fit_intercept).astype(np.float64),
            np.append(_reach(design), 1),
        )
        if factor is None:
            return cls(design, objective, None, None)
        basis, mapping = factor.whitener * math.sqrt(moments.weight), None
        if count > moments.rows or _is_ill_conditioned(design, factor):
            mapping, basis = basis, np.eye(factor.rank)
            objective = _in_own_coordinates(objective, design, mapping)
        if (classes - 1) * (len(basis) + 1) <= MOST_DIRECT_UNKNOWNS:
            shift = (
                (objective.centre - design.centred.centres[0]) if mapping is None else 0 * basis[0]
            )
            basis = np.block([[basis, np.zeros((len(basis), 1))], [shift @ basis, np.ones(1)]])
            objective = replace(objective, basis=basis if settings.fit_intercept else basis[:, :-1])
        return cls(design, objective, factor, mapping)

    def descend(self, totals: Floats, settings: LogisticSettings) -> Descent:
        start = np.zeros((len(totals) - 1, len(self.objective.reach)))
        if settings.fit_intercept:
            start[:, -1] = np.log(totals[1:] / totals[0])
        return minimize(self.objective, start, settings.tol, settings.max_iter)

    def in_terms(self, theta: Floats) -> Floats:
        """Rows of slopes of the uncentred terms, then the intercept."""
        if self.mapping is None:
            slopes, centre = theta[:, :-1], self.objective.centre
        else:
            slopes, centre = theta[:, :-1] @ self.mapping.T, self.design.centred.centres[0]
        return np.column_stack([slopes, theta[:, -1] - slopes @ centre])

    @property
    def has_errors(self) -> bool:
        return self.objective.basis is not None and not self.objective.penalty.any()

    def inference(
        self, theta: Floats, totals: Floats, settings: LogisticSettings, estimated: list[int]
    ) -> Inference:
        design, factor, basis = self.design, self.factor, self.objective.basis
        assert factor is not None and basis is not None
        coding, point, rank = design.coding, self.objective.at(theta), basis.shape[1]
        covariance = np.linalg.pinv(self.objective.hessian(point), rcond=0, hermitian=True)
        directions = np.roll(self.in_terms(basis.T), 1, axis=1)
        errors = []
        for k in range(len(theta)):
            own = covariance[k * rank : (k + 1) * rank, k * rank : (k + 1) * rank]
            variances = np.einsum("ij,ij->j", own @ directions, directions)
            errors.append(coefficient_errors(coding, factor, np.sqrt(np.abs(variances))))
        null = float(totals @ np.log(totals / totals.sum()))
        return Inference(
            terms=estimated,
            has_intercept=bool(settings.fit_intercept),
            rows=design.moments.rows,
            rank=rank,
            std_errors=errors,
            inflation=variance_inflation(coding, design.moments, design.centred, factor),
            geometry=geometry_of(coding, design.centred, factor),
            likelihood=Likelihood(-float(point.loss), null),
        )


def _only_output(outputs: tuple[Output, ...]) -> Output:
    if len(outputs) > 1:
        raise ValueError("Logistic regression predicts one column of classes. Fit one for each.")
    if len(outputs[0].classes) < 2:
        raise ValueError(
            f"The target {quoted(outputs[0].name)} has only one class, "
            f"{listed(outputs[0].classes)}. Logistic regression needs at least two."
        )
    return outputs[0]


def _class_totals(table: Table) -> Floats:
    count = len(table.schema.outputs[0].classes)
    return np.bincount(table.target[:, 0], table.weights, count).astype(np.float64)


def _class_multipliers(output: Output, totals: Floats, class_weight: object) -> Floats:
    multipliers = np.ones(len(totals))
    if isinstance(class_weight, Mapping):
        positions = match_labels(list(class_weight), output.classes)
        unknown = [label for label, k in zip(class_weight, positions, strict=True) if k < 0]
        # A class may be absent from one fold; a name is only wrong if it leaves a class out.
        if unknown and len(positions) - len(unknown) < len(totals):
            raise ValueError(
                f"class_weight names {listed(unknown)}, but the classes are "
                f"{listed(output.classes, 12)}."
            )
        for position, weight in zip(positions, class_weight.values(), strict=True):
            if position >= 0:
                multipliers[position] = weight
    elif class_weight is not None:
        seen = totals > 0
        multipliers[seen] = totals.sum() / (np.count_nonzero(seen) * totals[seen])
    return multipliers


def _reweighed(table: Table, multipliers: Floats, seen: NDArray[np.bool_]) -> Table:
    """With class weights among the row weights, and the classes that have rows numbered anew."""
    if (multipliers != 1).any():
        weights = multipliers[table.target[:, 0]] * (1 if table.weights is None else table.weights)
        if not weights.any():  # A block of rows must not become empty.
            weights = np.full(table.n_rows, 1e-200)
        table = replace(table, weights=weights).without_weightless()
    if seen.all():
        return table
    return replace(table, target=np.maximum(np.cumsum(seen) - 1, 0).astype(np.int32)[table.target])


def _penalty(design: Design, settings: LogisticSettings) -> Floats:
    coding, moments = design.coding, design.moments
    if math.inf == settings.C:
        return np.zeros(design.n_terms)
    if not settings.standardize:
        return coding.scale**2 / settings.C
    varies = (coding.kind == TermKind.VALUE) & (moments.squares > (COLLINEAR * moments.sizes) ** 2)
    return np.where(varies, moments.squares / moments.weight, 1.0) / settings.C


def _reach(design: Design) -> Floats:
    coding = design.coding
    lows, highs = (ends[coding.column] for ends in (coding.census.lows, coding.census.highs))
    is_value = (coding.kind == TermKind.VALUE) & (lows <= highs)
    lows, highs = (
        np.where(is_value, lows * coding.scale, 0),
        np.where(is_value, highs * coding.scale, 1),
    )
    centre = design.centred.centres[0]
    return np.maximum(highs - centre, centre - lows)


def _is_ill_conditioned(design: Design, factor: Factor) -> bool:
    """Whether cross-products, which square the condition number, would keep under 10 digits."""
    loss = factor.sensitivity**2 @ design.centred.totals
    return bool(loss * EPSILON > (1e-4 if design.is_sparse else 1e-10))


def _in_own_coordinates(objective: Objective, design: Design, mapping: Floats) -> Objective:
    rank = mapping.shape[1]
    penalty = np.zeros((rank + 1, rank + 1))
    penalty[:-1, :-1] = mapping.T * objective.penalty[:-1] @ mapping
    return replace(
        objective,
        blocks=design.blocks.then(partial(_mapped, centres=design.centred.centres, by=mapping)),
        centre=np.zeros(rank),
        penalty=penalty,
        free=np.append(np.ones(rank), objective.free[-1]),
        reach=np.ones(rank + 1),
    )


def _mapped(block: Block, centres: Floats, by: Floats) -> Block:
    terms = np.empty((len(block), by.shape[1]))
    for rows, centred in replace(block, weights=None).centred(centres):
        terms[rows] = centred @ by
    return replace(block, terms=terms)


def _warn_of_separation(design: Design, step: Floats, settings: LogisticSettings) -> None:
    movement = np.abs(step[:, :-1]).max(axis=0) * _reach(design)
    names = design.coding.names_of(movement >= 0.05 * movement.max())
    cause = (
        f"There is perfect separation: for some or all rows, {listed(names, 8)} can tell the "
        "classes apart without error, so the unpenalised coefficients grow without limit"
    )
    if settings.if_separated == "penalize":
        note(f"{cause}. A mild penalty was used instead, so there are no standard errors.")
    else:
        note(f"{cause} and have no standard errors. Use a finite C.")


def _model(
    design: Design,
    settings: LogisticSettings,
    differences: Floats,
    totals: Floats,
    infer: "partial[Inference] | None",
) -> Model:
    seen = totals > 0
    fitted = np.vstack([np.zeros(differences.shape[1]), differences])
    theta = np.zeros((len(totals), differences.shape[1]))
    theta[seen], theta[~seen, -1] = fitted - fitted.mean(axis=0), _NEVER
    if len(totals) == 2:
        theta = differences if seen.all() else theta[1:] - theta[:1]
    shares = totals / totals.sum()
    return assemble("logistic", settings, design.coding, design.moments, theta, infer, shares)
