"""What importance weights tell from one fit: prior sensitivity, and leave-one-out prediction."""

import hashlib
from typing import Any

import numpy as np
from scipy import special

from harness.analysis.pareto import smoothed
from harness.arrays import Array, Values
from harness.model.evaluate import Scope, evaluate, log_density, log_likelihood, sum_rows
from harness.model.tree import Model

# Kallioinen, Paananen, Bürkner and Vehtari (2023): the powers, and the level that matters.
POWERS, THRESHOLD = (0.99, 1.01), 0.05
MAX_PARETO_K = 0.7
_CELLS_AT_ONCE = 100_000


def _pointwise(model: Model, draws: Values) -> Array:
    """Return the log likelihood with axes (draw, row), over all likelihoods."""
    scope, count, parts = Scope(model, draws), len(next(iter(draws.values()))), []
    for likelihood in model.likelihoods:
        rows = model.size(likelihood.response.dim)
        term = np.broadcast_to(log_likelihood(likelihood, scope), (count, rows))
        for factor in filter(lambda f: f.owner == likelihood.response.name, model.factors):
            term = term + evaluate(factor.expr, scope) / (1 if factor.expr.dim else rows)
        parts.append(term)
    return np.concatenate(parts, axis=1)


def _top_level_priors(model: Model, draws: Values) -> dict[str, Array]:
    """Return each prior's log density. One whose scale is sampled is structure, and is left out."""
    scope, priors = Scope(model, draws), dict[str, Array]()
    for parameter in model.parameters:
        law = parameter.law
        is_centred_intercept = (
            parameter.dim is None
            and not model.parameters_in(*law.arguments[1:])
            and "loc" in law.named
        )
        if (
            parameter.name in draws
            and law.arguments
            and (not model.parameters_in(*law.exprs) or is_centred_intercept)
        ):
            density = np.broadcast_to(
                log_density(law, scope[parameter.name], scope), draws[parameter.name].shape
            )
            elements = [
                o for o in model.outputs if o.source == parameter.ref and o.element is not None
            ]
            priors |= {o.label: density[:, o.element] for o in elements} or {
                parameter.name: density.sum(axis=1)
            }
    return priors


def _log_likelihood(model: Model, draws: Values) -> Array:
    scope = Scope(model, draws)
    terms = [(log_likelihood(item, scope), item.response.dim) for item in model.likelihoods]
    responses = {item.response.name for item in model.likelihoods}
    terms += [(evaluate(f.expr, scope), f.expr.dim) for f in model.factors if f.owner in responses]
    total = np.zeros(len(next(iter(draws.values()))))
    return sum((sum_rows(term, model.size(dim)) for term, dim in terms), total)


def _distance(gaps: Array, weights: Array) -> Array:
    """Return the cumulative Jensen-Shannon distance that weights move each row's sorted draws."""
    plain = np.arange(1, weights.shape[1]) / weights.shape[1]
    weighted = weights.cumsum(axis=1)[:, :-1]
    middle = (plain + weighted) / 2
    apart = special.rel_entr(plain, middle) + special.rel_entr(weighted, middle)
    spread = (gaps * middle).sum(axis=1) * 2 * np.log(2)
    return np.asarray(np.sqrt(np.maximum((gaps * apart).sum(axis=1), 0) / spread))


def _sensitivity(log_density: Array, quantities: Array) -> tuple[Array, float]:
    """Return how much each quantity moves as a density is raised to a power, and the Pareto k."""
    if np.ptp(log_density) < 1e-9:
        return np.zeros(len(quantities)), 0.0
    log_weights, k = smoothed((np.array(POWERS)[:, None] - 1) * log_density)
    order, gaps = quantities.argsort(axis=1), np.diff(np.sort(quantities, axis=1), axis=1)
    slopes = [
        np.maximum(_distance(gaps, weights), _distance(gaps[:, ::-1], weights[:, ::-1]))
        / abs(np.log2(power))
        for power, weights in zip(POWERS, np.exp(log_weights)[:, order], strict=True)
    ]
    return np.nan_to_num(np.mean(slopes, axis=0)), float(k.max())


def power_scaling(
    model: Model, cheap: Model, draws: Values, interest: dict[str, str]
) -> dict[str, Any] | None:
    """`cheap` has the same likelihood as `model`, up to a constant, on fewer rows."""
    priors = _top_level_priors(model, draws)
    if not priors or not interest or not model.likelihoods:
        return None
    quantities = np.array([draws[f"output {name}"][:, 0] for name in interest], dtype=float)
    step = max(1, _CELLS_AT_ONCE // max(cheap.sizes.values()))
    parts = (
        {name: x[i : i + step] for name, x in draws.items()}
        for i in range(0, quantities.shape[1], step)
    )
    by_data, data_k = _sensitivity(
        np.concatenate([_log_likelihood(cheap, part) for part in parts]),
        quantities,
    )
    by_priors, prior_k = _sensitivity(np.sum(list(priors.values()), axis=0), quantities)
    rows = []
    for i, label in enumerate(interest.values()):
        culprits = []
        if matters := by_priors[i] >= THRESHOLD:
            # Only the priors whose densities go most with this quantity can be the cause.
            centred = quantities[i] - quantities[i].mean()
            pull = {
                name: (
                    abs(np.cov(x, centred)[0, 1]) / centred.std()
                    + abs(np.cov(x, centred**2)[0, 1]) / centred.var()
                )
                for name, x in priors.items()
            }
            likely = sorted(pull, key=lambda name: -pull[name])[:4]
            each = {name: _sensitivity(priors[name], quantities[[i]])[0][0] for name in likely}
            culprits = [name for name in likely if each[name] >= min(THRESHOLD, max(each.values()))]
        reading = (
            "the data decide"
            if not matters
            else "prior and data conflict"
            if by_data[i] >= THRESHOLD
            else "the prior decides"
        )
        rows.append(
            {
                "quantity": label,
                "prior": by_priors[i],
                "likelihood": by_data[i],
                "reading": reading,
                "priors": culprits,
            }
        )
    worst = max(prior_k, data_k)
    return {
        "quantities": rows,
        "scaled": list(priors),
        "pareto_k": worst,
        "reliable": worst <= MAX_PARETO_K,
    }


def leave_one_out(model: Model, draws: Values) -> dict[str, Any]:
    pointwise = np.ascontiguousarray(_pointwise(model, draws).T)
    log_weights, k = smoothed(-pointwise)
    elpd = special.logsumexp(log_weights + pointwise, axis=1)
    within = special.logsumexp(pointwise, axis=1) - np.log(pointwise.shape[1])
    # A density and a probability of the same response are not on one scale.
    outcomes = [
        (
            item.law.distribution.support.whole,
            model.data[item.response.name].astype(float).tobytes(),
        )
        for item in model.likelihoods
    ]
    return {
        "elpd": elpd.sum(),
        "error": np.sqrt(len(elpd) * elpd.var()),
        "effective_parameters": (within - elpd).sum(),
        "unreliable_rows": int((k > MAX_PARETO_K).sum()),
        "pointwise": elpd.round(6),
        "outcomes": hashlib.sha256(repr(outcomes).encode()).hexdigest(),
    }
