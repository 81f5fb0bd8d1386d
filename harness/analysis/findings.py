"""Works out everything that a model's config asks for, as plain data for analysis.json."""

from __future__ import annotations

import numpy as np
import pandas as pd

from harness.agreement.posterior import Posterior
from harness.analysis import classical, effects, importance, predictive
from harness.analysis.draws import affordable, band_of, gather, thinned, values_of, widest
from harness.analysis.requests import Requests
from harness.analysis.rows import alone, row_count
from harness.analysis.unpooled import unpooled
from harness.arrays import Values
from harness.errors import InputError
from harness.formats.findings import Classical, Findings, LabelledColumn, NumericColumn, Sensitivity
from harness.model.constants import normalised
from harness.model.evaluate import Scope, constrain, evaluate
from harness.model.simulate import outputs
from harness.model.tree import Model
from harness.optimize.stable import stabilised
from harness.optimize.tuning import Tuning
from harness.settings import Settings
from harness.spec.build import Problem

# Above this many rows, the checks that simulate whole data sets would outlast the fit.
MAX_SIMULATED_ROWS = 50_000


def _descriptive(problem: Problem) -> list[NumericColumn | LabelledColumn]:
    columns = problem.columns
    factors = {role.column for role in problem.roles if role.kind == "factor"}
    rows: list[NumericColumn | LabelledColumn] = []
    for name, whole in columns.table.used().items():
        series = whole[columns.kept]
        is_numeric = pd.api.types.is_numeric_dtype(series.dtype) and name not in factors
        if is_numeric or not (name in factors or columns.table.is_categorical(str(name))):
            x = columns.table.numbers(str(name))[columns.kept]
            low, median, high = np.nanquantile(x, [0, 0.5, 1])
            rows.append(
                {
                    "column": str(name),
                    "mean": np.nanmean(x),
                    "sd": pd.Series(x).std(),
                    "min": low,
                    "median": median,
                    "max": high,
                }
            )
        else:
            counts = series.value_counts()
            rows.append(
                {
                    "column": str(name),
                    "levels": len(counts),
                    "commonest": str(counts.index[0]),
                    "share": counts.iloc[0] / counts.sum(),
                }
            )
    return rows


def _regression(
    estimate: classical.Estimate | None, problem: Problem, requests: Requests
) -> Classical:
    place = f"{problem.spec.place('analysis')}.tests"
    if estimate is None:
        if requests.tests:
            raise InputError(
                f"{place}: a Wald test needs a maximum-likelihood estimate, and these data have"
                " none that is unique and finite. Remove the tests, or the terms that separate"
                " the outcomes."
            )
        return {"exists": False}
    labels = {output.name: output.label for output in problem.model.outputs}
    wanted = ({"all slopes": list(problem.terms)} if problem.terms else {}) | requests.tests
    tests = {title: estimate.wald(names) for title, names in wanted.items()}
    for title in filter(lambda title: pd.isna(tests[title]["F"]), requests.tests):
        raise InputError(
            f"{place}.{title}: the robust covariance of these coefficients is singular, as when"
            " levels have one row each. Test fewer of them."
        )
    return {
        "exists": True,
        "coefficients": {
            labels[n]: {"estimate": b, "error": e}
            for n, b, e in zip(estimate.names, estimate.coefficients, estimate.errors, strict=True)
        },
        "statistics": dict(estimate.statistics),
        "tests": tests,
    }


def _of_predictions(problem: Problem, requests: Requests, draws: Values, few: Values) -> Findings:
    predictor, found, stencil = requests.predictor, Findings(), None
    if predictor is None:
        return found
    if classical.applies(problem):
        estimate = classical.maximum_likelihood(problem, predictor, draws)
        found["classical"] = _regression(estimate, problem, requests)
        stencil = gather(problem.model, estimate.stencil()) if estimate else None
    found["effects"] = effects.effects(predictor, requests.quantities, draws, stencil)
    if requests.curves:
        found["curves"] = effects.curves(
            predictor, requests.curves["x"], requests.curves.get("by"), draws
        )
    if row_count(predictor.model) <= MAX_SIMULATED_ROWS:
        found["fitted"] = predictive.fitted_histogram(predictor, few)
    return found


def _sensitivity(
    model: Model, cheap: Model, requests: Requests, draws: Values
) -> Sensitivity | None:
    labels = {output.name: output.label for output in model.outputs}
    enough = thinned(draws, affordable(widest(cheap), 2_500_000, 1000))
    found = importance.power_scaling(model, cheap, enough, {n: labels[n] for n in requests.watched})
    if found:
        shown = {labels[name] for name in requests.interest}
        rows = found["quantities"]
        found["quantities"] = [row for row in rows if row["quantity"] in shown or row["priors"]]
    return found


def rehearse(problem: Problem, requests: Requests, tuning: Tuning) -> None:
    """Try the requests at a sampler's start, to refuse before the fit what would fail after it."""
    predictor, rng = requests.predictor, np.random.default_rng(0)
    if predictor is None or not (requests.tests or requests.quantities):
        return
    with np.errstate(all="ignore"):
        reported = outputs(constrain(tuning.model, tuning.starts(1, rng)), (1,), rng)
        start = gather(problem.model, reported)
        if requests.tests:
            _regression(classical.maximum_likelihood(problem, predictor, start), problem, requests)
        for quantity in requests.quantities:
            values = quantity.value(predictor, quantity.scenarios(predictor), start)
            # With no mode to start near, it may overflow where no draw will.
            if tuning.gaussians:
                effects.require_finite(predictor, quantity, values)


def analyse(
    problem: Problem, requests: Requests, cheap: Model, posterior: Posterior, settings: Settings
) -> Findings:
    """`cheap` is the model with its rows collapsed, if they were."""
    model, rng = problem.model, np.random.default_rng([settings.seed, 2])
    stable, labels = stabilised(model), {output.name: output.label for output in model.outputs}
    draws = values_of(model, posterior)
    few = thinned(draws, min(1000, affordable(widest(model), 500_000)))
    found: Findings = {
        "interest": [labels[name] for name in requests.interest],
        "densities": [labels[name] for name in requests.densities],
    }
    with np.errstate(all="ignore"):
        found["descriptive"] = _descriptive(problem)
        found |= _of_predictions(problem, requests, draws, few)
        found["unpooled"] = {name: unpooled(stable, name, draws) for name in requests.unpooled}
        by_group = (
            thinned(draws, affordable(widest(model), 2_500_000, 400)) if problem.by_group else {}
        )
        found["by_group"] = {
            title: {
                "levels": list(model.labels[str(next(iter(series.values())).dim)]),
                "series": {
                    label: band_of(np.atleast_2d(evaluate(expr, Scope(model, by_group))))
                    for label, expr in series.items()
                },
            }
            for title, series in problem.by_group.items()
        }
        for first in (alone(model, likelihood) for likelihood in model.likelihoods[:1]):
            if 0 < row_count(first) <= MAX_SIMULATED_ROWS:
                found["prior_predictive"] = predictive.prior_predictive(first, rng)
                found["posterior_predictive"] = predictive.posterior_predictive(first, few, rng)
        if settings.sensitivity:
            found["sensitivity"] = _sensitivity(model, cheap, requests, draws)
        if settings.loo:
            count = affordable(widest(model), 10_000_000, importance.LOO_DRAWS)
            found["loo"] = importance.leave_one_out(
                stabilised(normalised(model)), thinned(draws, count)
            )
    return found
