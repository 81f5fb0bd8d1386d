"""Maximum likelihood for a formula with no group terms, with HC1 errors as R's sandwich gives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from harness.analysis.predictor import Predictor
from harness.analysis.rows import response_of, restricted, trials_of
from harness.arrays import Array, Values
from harness.formats.findings import AtMaximum, WaldTest
from harness.model.derivatives import Derivatives
from harness.model.dimensions import along
from harness.model.distributions import WRITABLE
from harness.model.evaluate import Scope, evaluate, log_likelihood
from harness.model.expressions import Product, Ref, call
from harness.model.jets import Jet, View
from harness.model.law import Law
from harness.model.tree import Definition, Input, Model, Parameter
from harness.optimize.newton import NoMode, climb
from harness.optimize.stable import stabilised
from harness.spec.build import Problem
from harness.spec.families import FAMILIES

_FLAT = Law(WRITABLE["flat"], ())
_STEP = 1e-4
# What is left of a column, or of a variance, below this share of it is rounding.
_ALIASED, _SINGULAR = 1e-12, 1e-10


@dataclass(frozen=True, eq=False)
class Estimate:
    """Its robust covariance is axes @ inflation @ axes.T.

    The product is never formed, since columns far from 0 would leave it with no correct digit.
    """

    names: list[str]
    coefficients: Array
    # A root of the covariance that the model itself implies.
    axes: Array
    inflation: Array
    statistics: dict[str, float]
    residual_degrees: int

    @cached_property
    def _root(self) -> Array:
        values, vectors = np.linalg.eigh(self.inflation)
        return np.asarray(self.axes @ vectors * np.sqrt(np.maximum(values, 0)))

    @property
    def errors(self) -> Array:
        return np.asarray(np.linalg.norm(self._root, axis=1))

    def wald(self, names: list[str]) -> WaldTest:
        chosen = [self.names.index(name) for name in dict.fromkeys(names)]
        span, triangle = np.linalg.qr(self.axes[chosen].T)
        values, vectors = np.linalg.eigh(span.T @ self.inflation @ span)
        z = np.linalg.solve(triangle.T, self.coefficients[chosen]) @ vectors
        # Rows that are fitted exactly have no residual, which can leave the covariance singular.
        f = float(np.mean(z**2 / values)) if values[0] > _SINGULAR else np.nan
        return {
            "F": f,
            "df1": len(chosen),
            "df2": self.residual_degrees,
            "p": special.fdtrc(len(chosen), self.residual_degrees, f),
        }

    def stencil(self) -> dict[str, Array]:
        """Return the estimate, and a small step along each axis of its covariance, as draws."""
        points = self.coefficients + np.vstack([np.zeros(len(self.names)), _STEP * self._root.T])
        return {name: points[:, [i]] for i, name in enumerate(self.names)}


def delta_method(at_stencil: Array) -> AtMaximum:
    return {
        "mle": float(at_stencil[0]),
        "mle_error": float(np.linalg.norm(at_stencil[1:] - at_stencil[0]) / _STEP),
    }


class _Glm:
    """The problem's likelihood over a design matrix, with flat priors."""

    def __init__(self, problem: Problem, model: Model, design: Array, offset: Array) -> None:
        model = stabilised(model)
        self.likelihood, self.design = model.likelihoods[0], design
        self.eta = getattr(problem.predictor, "name", "")
        dim, beta = str(self.likelihood.response.dim), Ref((" term",), " beta")
        arguments = self.likelihood.law.named
        self.others = [
            getattr(arguments[key], "name", "") for key in FAMILIES[str(problem.family)].others
        ]
        steps: list[Parameter | Definition] = [Parameter(beta.name, beta.dims, _FLAT)]
        for name in self.others:
            steps += [
                Parameter(f" log {name}", (), _FLAT),
                Definition(name, call("exp", Ref((), f" log {name}"))),
            ]
        steps.append(
            Definition(self.eta, Product(along(dim), " X", beta) + Ref(along(dim), " offset"))
        )
        inputs = {" X": Input(design, (dim, " term")), " offset": Input(offset, (dim,))}
        sizes = {**model.sizes, " term": design.shape[1]}
        self.model = replace(
            model, sizes=sizes, inputs={**model.inputs, **inputs}, steps=tuple(steps), factors=()
        )

    def maximise(self, start: Array, others: Values) -> tuple[Array, Scope, float]:
        point = np.append(start, [np.log(np.median(others[name])) for name in self.others])
        derivatives, free, width = (
            Derivatives(self.model),
            np.ones(len(point), dtype=bool),
            len(start),
        )
        for _ in range(3):
            summit = climb(derivatives, point, free)
            point = summit.point + (step := summit.step)
        # Under separation the likelihood levels off while the predictor keeps moving.
        if np.abs(self.design @ step[:width]).max() > 1e-4 * (
            1 + np.abs(self.design @ point[:width]).max()
        ):
            raise NoMode
        scope = Scope(
            self.model,
            {" beta": point[:width]} | dict(zip(self.others, np.exp(point[width:]), strict=True)),
        )
        return point[:width], scope, float(np.sum(log_likelihood(self.likelihood, scope)))

    def derivatives(self, scope: Scope, response: Array) -> tuple[Array, Array]:
        """Return each row's score and information with respect to its linear predictor."""
        view = View("eta", True)
        changes = {
            self.eta: Jet(scope[self.eta], {view: 1.0}, {}),
            self.likelihood.response.name: response,
        }
        jet = log_likelihood(self.likelihood, Scope(self.model, {**scope, **changes}))
        return jet.first[view] * np.ones(len(response)), -jet.second[view, view] * np.ones(
            len(response)
        )


def maximum_likelihood(problem: Problem, predictor: Predictor, draws: Values) -> Estimate | None:
    """Return the estimate; None if it does not exist, as under separation or collinearity."""
    model, outputs = predictor.model, {o.name for o in problem.model.outputs}
    centre = {name: x.mean(axis=0) for name, x in draws.items()}
    assert problem.predictor is not None
    eta, rows = evaluate(problem.predictor, Scope(model, centre)), predictor.variables.rows.copy()
    # A row with no exposure has an offset of minus infinity, and says nothing.
    rows[rows] = is_exposed = np.isfinite(eta)
    model = restricted(model, is_exposed)
    intercept = [name for name in ("Intercept",) if name in outputs and name not in problem.terms]
    names = [*intercept, *problem.terms]
    design = np.column_stack(
        [
            *[np.ones(rows.sum())] * len(intercept),
            *(c.values(problem.columns, rows) for c in problem.terms.values()),
        ]
    )
    count, width = design.shape
    start = np.array([draws[f"output {name}"].mean() for name in names])
    if count <= width:
        return None
    offset, triangle = eta[is_exposed] - design @ start, np.linalg.qr(design, mode="r")
    if (np.abs(triangle.diagonal()) <= _ALIASED * np.linalg.norm(triangle, axis=0)).any():
        return None
    # The fit is on orthonormal columns, so that no origin or unit matters.
    basis = design @ (to_reported := np.linalg.inv(triangle))
    glm, y = _Glm(problem, model, basis, offset), model.data[predictor.likelihood.response.name]
    distribution = predictor.likelihood.law.distribution
    is_count = distribution.support.whole
    has_null = intercept and is_count
    try:
        with np.errstate(all="ignore"):
            best, scope, log_lik = glm.maximise(triangle @ start, draws)
            beta = to_reported @ best
            base = _Glm(problem, model, design[:, :1], offset) if has_null else None
            null_lik = base.maximise(design.mean(axis=0)[None] @ beta, draws)[2] if base else np.nan
            fitted = evaluate(predictor.mean, scope)
            score, observed = glm.derivatives(scope, y)
            # Information is linear in the response, so two responses give its expectation.
            at_0, at_1 = (glm.derivatives(scope, np.full(count, k))[1] for k in (0, 1))
            expected = at_0 + (at_1 - at_0) * fitted * trials_of(model)
            information = expected if is_count or distribution.is_gaussian else observed
            root = np.linalg.inv(np.linalg.cholesky((basis.T * information) @ basis)).T
    except (NoMode, np.linalg.LinAlgError):
        return None
    whitened = basis @ root
    # Far along a separating direction the gradient rounds to 0, and nothing is known of eta.
    error, size = np.linalg.norm(whitened, axis=1).max(), np.abs(scope[glm.eta]).max()
    if problem.link != "identity" and error > 1e3 * (1 + size):
        return None
    inflation = (whitened.T * score**2) @ whitened * count / (count - width)
    residuals, free = response_of(model) - fitted, width + len(glm.others)
    statistics: dict[str, Any] = {
        "rows": count,
        "log likelihood": log_lik,
        "AIC": 2 * free - 2 * log_lik,
        "BIC": np.log(count) * free - 2 * log_lik,
        "RMSE": np.sqrt(np.mean(residuals**2)),
    }
    if distribution.is_gaussian:
        statistics["R²"] = 1 - np.mean(residuals**2) / np.mean(
            (y - y.mean() * bool(intercept)) ** 2
        )
        if set(np.unique(y)) <= {0, 1}:
            statistics["share outside [0, 1]"] = np.mean((fitted < 0) | (fitted > 1))
    elif is_count:
        statistics["pseudo R²"] = 1 - np.divide(log_lik, null_lik)
    return Estimate(names, beta, to_reported @ root, inflation, statistics, count - width)
