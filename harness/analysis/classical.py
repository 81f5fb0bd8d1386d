"""Maximum likelihood for a formula with no group terms, with HC1 errors as R's sandwich gives."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from harness.analysis.predictor import Predictor
from harness.analysis.rows import response_of, restricted, trials_of, weights_of
from harness.arrays import Array, Values
from harness.formats.findings import AtMaximum, WaldTest
from harness.model import weighted
from harness.model.derivatives import Derivatives
from harness.model.dimensions import along
from harness.model.distributions import WRITABLE
from harness.model.evaluate import Scope, constrain, evaluate, log_likelihood
from harness.model.expressions import Expr, Product, Ref
from harness.model.jets import Jet, View
from harness.model.law import Law
from harness.model.tree import Definition, Input, Model, Parameter
from harness.optimize.newton import NoMode, climb
from harness.optimize.stable import stabilised
from harness.spec.build import Problem
from harness.spec.families import FAMILIES, LINKS, Link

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
    point: Array
    # A root of the covariance that the model itself implies.
    axes: Array
    inflation: Array
    statistics: dict[str, float]
    residual_degrees: float
    # The family's further parameters, which follow the coefficients, on the scales of these links.
    others: Mapping[str, Link] = field(default_factory=dict)

    @cached_property
    def _root(self) -> Array:
        values, vectors = np.linalg.eigh(self.inflation)
        return np.asarray(self.axes @ vectors * np.sqrt(np.maximum(values, 0)))

    @property
    def coefficients(self) -> Array:
        return self.point[: len(self.names)]

    @property
    def errors(self) -> Array:
        return np.asarray(np.linalg.norm(self._root[: len(self.names)], axis=1))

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
        points = self.point + np.vstack([np.zeros(len(self.point)), _STEP * self._root.T])
        links = dict.fromkeys(self.names, LINKS["identity"]) | dict(self.others)
        return {name: link.mean(points[:, [i]]) for i, (name, link) in enumerate(links.items())}


def delta_method(at_stencil: Array) -> AtMaximum:
    return {
        "mle": float(at_stencil[0]),
        "mle_error": float(np.linalg.norm(at_stencil[1:] - at_stencil[0]) / _STEP),
    }


def _coefficients(problem: Problem) -> list[str]:
    outputs = {output.name for output in problem.model.outputs} - problem.terms.keys()
    return [*(outputs & {"Intercept"}), *problem.terms]


def applies(problem: Problem) -> bool:
    """Whether the model is its family's own law, on coefficients and constant parameters."""
    model, eta = problem.model, problem.predictor
    if eta is None or problem.family not in FAMILIES:
        return False
    if any(output.dim for output in model.outputs if output.sampled):
        return False
    family, likelihood = FAMILIES[str(problem.family)], model.likelihoods[0]
    law, names = likelihood.law, _coefficients(problem)
    inner = law.uncensored().distribution
    if family.distribution not in (inner, *inner.parts * bool(inner.having("lowest", "highest"))):
        return False
    sources = [o.source for o in model.outputs if o.name in names and isinstance(o.source, Expr)]
    return (
        len(eta.dims) == 1
        and law.named.get(family.mean) == LINKS[str(problem.link)].inverse(eta)
        and model.parameters_in(eta) <= model.parameters_in(*sources)
        and all(
            law.named[key] in (p.ref for p in model.parameters)
            or not model.parameters_in(law.named[key])
            for key in family.others
        )
    )


class _Glm:
    """The problem's likelihood over a design matrix, with flat priors."""

    def __init__(self, problem: Problem, model: Model, design: Array, offset: Array) -> None:
        arguments = model.likelihoods[0].law.named
        # Degrees of freedom that have no formula may fall below 1.
        self.others = {
            getattr(arguments[key], "name", ""): LINKS[other.link.replace("logm1", "log")]
            for key, other in FAMILIES[str(problem.family)].others.items()
            if model.parameters_in(arguments[key])
        }
        # A truncation's normaliser must be part of each row's term.
        first = model.likelihoods[0]
        model = replace(model, likelihoods=(replace(first, law=first.law.folded()),), factors=())
        # In a GLM, the further parameters are orthogonal to the coefficients, and R holds them.
        self.is_joint = not model.likelihoods[0].law.distribution.is_glm
        model = stabilised(model)
        self.likelihood, self.design = model.likelihoods[0], design
        self.eta = getattr(problem.predictor, "name", "")
        dim, beta = str(self.likelihood.response.dim), Ref((" term",), " beta")
        steps: list[Parameter | Definition] = [Parameter(beta.name, beta.dims, _FLAT)]
        for name, link in self.others.items():
            steps += [
                Parameter(f" free {name}", (), _FLAT),
                Definition(name, link.inverse(Ref((), f" free {name}"))),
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
        point = np.append(start, [x.forward(np.median(others[k])) for k, x in self.others.items()])
        summit = climb(Derivatives(self.model), point, np.ones(len(point), dtype=bool), 1e-10)
        point, step, width = summit.settled, summit.step, len(start)
        # Under separation the likelihood levels off while the predictor keeps moving.
        if np.abs(self.design @ step[:width]).max() > 1e-4 * (
            1 + np.abs(self.design @ point[:width]).max()
        ):
            raise NoMode
        # A share or a shape that runs off leaves a simpler law, and is held. A skew leaves none.
        settled = dict(zip(self.others, np.abs(step[width:]) < 0.01, strict=True))
        if any(self.others[name] is LINKS["identity"] for name in settled if not settled[name]):
            raise NoMode
        self.is_counted = np.array([self.is_joint and x for x in settled.values()], dtype=bool)
        scope = constrain(self.model, point)
        return point, scope, float(np.sum(log_likelihood(self.likelihood, scope)))

    def derivatives(
        self, scope: Scope, response: Array, weights: Array | int = 1
    ) -> tuple[Array, Array]:
        """Return each row's score, and the information, in the coordinates whose errors count."""
        names = [
            self.eta,
            *(f" free {name}" for name in itertools.compress(self.others, self.is_counted)),
        ]
        views, rows = [View(name, True) for name in names], np.ones(len(response))
        values = {name: scope[name] for name in self.model.slices}
        values |= {x.parameter: Jet(scope[x.parameter], {x: 1.0}, {}) for x in views}
        values[self.likelihood.response.name] = response
        jet = log_likelihood(self.likelihood, Scope(self.model, values))
        blocks = list(zip(views, [self.design.T, *[rows[None]] * len(views)], strict=False))
        information = [
            [-(weights * x * jet.second.get((min(a, b), max(a, b)), 0)) @ y.T for b, y in blocks]
            for a, x in blocks
        ]
        return np.vstack([x * jet.first[view] for view, x in blocks]).T, np.block(information)


def maximum_likelihood(problem: Problem, predictor: Predictor, draws: Values) -> Estimate | None:
    """Return the estimate; None if it does not exist, as under separation or collinearity."""
    model, names = predictor.model, _coefficients(problem)
    centre = {name: x.mean(axis=0) for name, x in draws.items()}
    assert problem.predictor is not None
    eta, rows = evaluate(problem.predictor, Scope(model, centre)), predictor.variables.rows.copy()
    # A row with no exposure has an offset of minus infinity, and says nothing.
    rows[rows] = is_exposed = np.isfinite(eta)
    model = restricted(model, is_exposed)
    intercept = names[: len(names) - len(problem.terms)]
    design = np.column_stack(
        [
            *[np.ones(rows.sum())] * len(intercept),
            *(c.values(problem.columns, rows) for c in problem.terms.values()),
        ]
    )
    weights = weights_of(model)
    count, width = weights.sum(), design.shape[1]
    count = int(count) if count.is_integer() else count
    start = np.array([draws[f"output {name}"].mean() for name in names])
    if count <= width or len(design) < width:
        return None
    offset, triangle = eta[is_exposed] - design @ start, np.linalg.qr(design, mode="r")
    if (np.abs(triangle.diagonal()) <= _ALIASED * np.linalg.norm(triangle, axis=0)).any():
        return None
    # The fit is on orthonormal columns, so that no origin or unit matters.
    basis = design @ (to_reported := np.linalg.inv(triangle))
    glm, y = _Glm(problem, model, basis, offset), model.data[predictor.likelihood.response.name]
    distribution = predictor.likelihood.law.distribution
    try:
        with np.errstate(all="ignore"):
            best, scope, log_lik = glm.maximise(triangle @ start, draws)
            beta = to_reported @ best[:width]
            fitted = evaluate(predictor.mean, scope)
            scores, information = glm.derivatives(scope, y)
            if not glm.is_joint:
                # Information is linear in the response, so two responses give its expectation.
                mean = fitted * trials_of(model)
                information = glm.derivatives(scope, 0 * y, 1 - mean)[1]
                information += glm.derivatives(scope, 0 * y + 1, mean)[1]
            root = np.linalg.inv(np.linalg.cholesky(information)).T
    except (NoMode, np.linalg.LinAlgError):
        return None
    # Far along a separating direction the gradient rounds to 0, and nothing is known of eta.
    error, size = np.linalg.norm(basis @ root[:width], axis=1).max(), np.abs(scope[glm.eta]).max()
    if problem.link != "identity" and error > 1e3 * (1 + size):
        return None
    inflation = ((whitened := scores @ root).T / weights) @ whitened * count / (count - width)
    residuals, free = response_of(model) - fitted, width + len(glm.others)
    statistics: dict[str, Any] = {
        "rows": count,
        "log likelihood": log_lik,
        "AIC": 2 * free - 2 * log_lik,
        "BIC": np.log(count) * free - 2 * log_lik,
    }
    average = partial(weighted.mean, weights=weights)
    if distribution.nesting != "censored":
        statistics["RMSE"] = np.sqrt(average(residuals**2))
    if distribution.is_gaussian:
        statistics["R²"] = 1 - average(residuals**2) / average(
            (y - average(y) * bool(intercept)) ** 2
        )
        if set(np.unique(y)) <= {0, 1}:
            statistics["share outside [0, 1]"] = average((fitted < 0) | (fitted > 1))
    elif distribution.support.whole:
        null_lik = np.nan
        if intercept:
            base = _Glm(problem, model, design[:, :1], offset)
            with contextlib.suppress(NoMode), np.errstate(all="ignore"):
                null_lik = base.maximise(design.mean(axis=0)[None] @ beta, draws)[2]
        statistics["pseudo R²"] = 1 - np.divide(log_lik, null_lik)
    axes = np.zeros((free, len(root)))
    axes[:width], axes[width:][glm.is_counted] = to_reported @ root[:width], root[width:]
    point = np.append(beta, best[width:])
    return Estimate(names, point, axes, inflation, statistics, count - width, glm.others)
