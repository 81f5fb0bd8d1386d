"""What importance weights tell from one fit: prior sensitivity, and leave-one-out prediction."""

import hashlib
import math
from collections.abc import Iterator, Mapping

import numpy as np
from scipy import special

from harness.analysis import joint
from harness.analysis.draws import count_of, defined, in_parts, widest
from harness.analysis.pareto import smoothed
from harness.analysis.priors import log_priors, walls
from harness.analysis.rows import (
    alone,
    looks_back,
    reads_other_rows,
    restricted,
    row_count,
    weights_of,
)
from harness.arrays import Array, Values
from harness.formats.findings import LeaveOneOut, QuantitySensitivity, Sensitivity
from harness.model.evaluate import Scope, evaluate, log_likelihood, sum_rows
from harness.model.expressions import Ref, names_in
from harness.model.tree import Likelihood, Model
from harness.model.weighted import error_of_sum

# Kallioinen, Paananen, Bürkner and Vehtari (2023): the powers, and the level that matters.
POWERS, THRESHOLD = (0.99, 1.01), 0.05
# The fewest draws with which a Pareto k up to 0.7 can be trusted.
LOO_DRAWS = 2200
# Log ratios that differ by less than this are equal: they have no tail, and need none.
_FLAT = 1e-6
_CELLS_AT_ONCE = 400_000


def max_pareto_k(count: int) -> float:
    """Return the largest k that this many draws can bear (Vehtari and others, 2024)."""
    return min(1 - 1 / math.log10(count), 0.7)


def _log_likelihood(model: Model, draws: Values) -> Array:
    scope = Scope(model, draws)
    terms = [(log_likelihood(item, scope), item.term_dims) for item in model.likelihoods]
    responses = {item.response.name for item in model.likelihoods}
    terms += [(evaluate(f.expr, scope), f.expr.dims) for f in model.factors if f.owner in responses]
    return sum(
        (sum_rows(term, model.size(*dims)) for term, dims in terms), np.zeros(count_of(draws))
    )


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
    if np.ptp(log_density) < _FLAT:
        return np.zeros(len(quantities)), 0.0
    log_weights, k = smoothed((np.array(POWERS)[:, None] - 1) * log_density)
    order, gaps = quantities.argsort(axis=1), np.diff(np.sort(quantities, axis=1), axis=1)
    slopes = [
        np.maximum(_distance(gaps, weights), _distance(gaps[:, ::-1], weights[:, ::-1]))
        / abs(np.log2(power))
        for power, weights in zip(POWERS, np.exp(log_weights)[:, order], strict=True)
    ]
    return np.where(gaps.any(axis=1), np.mean(slopes, axis=0), 0), float(k.max())


def _culprits(priors: Mapping[str, Array], quantities: Array, moves: Array) -> list[list[str]]:
    """Return the priors that move each quantity. Only those that go most with it are tried."""
    likely: dict[int, list[str]] = {}
    for i in np.flatnonzero(moves >= THRESHOLD).tolist():
        z = (quantities[i] - quantities[i].mean()) / quantities[i].std()
        moments = np.array([z, z**2 - 1])
        pull = {name: np.abs(moments @ x).sum() for name, x in priors.items()}
        likely[i] = sorted(pull, key=pull.__getitem__, reverse=True)[:4]
    each: dict[tuple[int, str], float] = {}
    for name in set().union(*likely.values()):
        own = [i for i in likely if name in likely[i]]
        sizes = _sensitivity(priors[name], quantities[own])[0]
        each |= {(i, name): size for i, size in zip(own, sizes, strict=True)}
    found: list[list[str]] = [[] for _ in quantities]
    for i, names in likely.items():
        least = min(THRESHOLD, max(each[i, name] for name in names))
        found[i] = [name for name in names if each[i, name] >= least]
    return found


def _reading(prior: float, likelihood: float) -> str:
    if math.isnan(prior + likelihood):
        return "unknown: some draws are not finite"
    if prior < THRESHOLD:
        return "the data decide"
    return "prior and data conflict" if likelihood >= THRESHOLD else "the prior decides"


def power_scaling(
    model: Model, cheap: Model, draws: Values, labels: Mapping[str, str]
) -> Sensitivity | None:
    """`cheap` has the same likelihood as `model`, up to a constant, on fewer rows."""
    priors, bounds = log_priors(model, draws), walls(model, draws)
    if not (priors or bounds) or not labels or not model.likelihoods:
        return None
    quantities = np.array([draws[f"output {name}"][:, 0] for name in labels], dtype=float)
    by_data, data_k = _sensitivity(
        np.concatenate([_log_likelihood(cheap, part) for part in in_parts(draws, widest(cheap))]),
        quantities,
    )
    nothing = np.zeros(count_of(draws))
    by_priors, prior_k = _sensitivity(sum(priors.values(), nothing), quantities)
    # These weights stay within 5% of each other, so their Pareto k says nothing.
    by_bounds = _sensitivity(sum(bounds.values(), nothing), quantities)[0]
    pulling = _culprits(priors, quantities, by_priors)
    confining = _culprits(bounds, quantities, by_bounds)
    rows: list[QuantitySensitivity] = []
    for i, label in enumerate(labels.values()):
        rows.append(
            {
                "quantity": label,
                "prior": by_priors[i],
                "bounds": by_bounds[i],
                "likelihood": by_data[i],
                "reading": _reading(np.maximum(by_priors[i], by_bounds[i]), by_data[i]),
                "priors": list(dict.fromkeys(pulling[i] + confining[i])),
            }
        )
    worst, limit = np.maximum(prior_k, data_k), max_pareto_k(count_of(draws))
    return {
        "quantities": rows,
        "scaled": list(priors),
        "pareto_k": worst,
        "max_pareto_k": limit,
        "reliable": bool(worst <= limit),
    }


def _one_step_ahead(model: Model, draws: Values) -> Iterator[Array]:
    """As `log_densities`, for rows that need those before them, and so cannot be cut apart."""
    step, parts = max(1, 25 * _CELLS_AT_ONCE // count_of(draws)), in_parts(draws, widest(model))
    for start in range(0, row_count(model), step):
        each = (log_likelihood(model.likelihoods[0], Scope(model, part)) for part in parts)
        yield np.concatenate([x[:, start : start + step].T.copy() for x in each], axis=1)


def log_densities(model: Model, draws: Values) -> Iterator[Array]:
    """Yield the first likelihood's log densities with axes (row, draw), a few rows at a time."""
    likelihood, rows, count = model.likelihoods[0], row_count(model), count_of(draws)
    if joint.ties_rows(likelihood):
        yield np.ascontiguousarray(joint.given_the_rest(model, draws).T)
        return
    factors = [f.expr for f in model.factors if f.owner == likelihood.response.name]
    if reads_other_rows(model):
        yield from _one_step_ahead(model, draws)
        return
    step, read = max(1, _CELLS_AT_ONCE // count), model.reads(*likelihood.exprs, *factors)
    own = {name: x for name, x in model.definitions.items() if name in read}
    by_row = {name: x for name, x in own.items() if x.dim == likelihood.response.dim}
    needed = names_in(*likelihood.exprs, *factors, *by_row.values())
    shared = defined(model, needed & own.keys() - by_row.keys(), draws)
    for start in range(0, rows, step):
        part = Scope(restricted(model, slice(start, start + step)), {**draws, **shared})
        term = log_likelihood(likelihood, part)
        for factor in factors:
            term = term + evaluate(factor, part) / (1 if factor.dim else rows)
        yield np.ascontiguousarray(np.broadcast_to(term, (count, row_count(part.model))).T)


def _log_sum(logs: Array) -> Array:
    """Return each row's logsumexp. SciPy's takes four times as long, which long data would feel."""
    top = logs.max(axis=1)
    return np.asarray(top + np.log(np.exp(logs - top[:, None]).sum(axis=1)))


def _as_seen(likelihood: Likelihood) -> list[str]:
    """Return the inputs that say what was observed: the response, any censoring, any weights."""
    law = likelihood.law
    censoring = law.arguments[len(law.uncensored().arguments) :]
    return [
        x.name for x in (likelihood.response, *censoring, likelihood.repeats) if isinstance(x, Ref)
    ]


def leave_one_out(model: Model, draws: Values) -> LeaveOneOut:
    singles = [alone(model, likelihood) for likelihood in model.likelihoods]
    limit, parts, unreliable = max_pareto_k(count_of(draws)), [], 0
    log_count = math.log(count_of(draws))
    repeats, done = np.concatenate([[], *map(weights_of, singles)]), 0
    for whole in (part for single in singles for part in log_densities(single, draws)):
        # Of a row that stands for several cases, one is left out.
        own = repeats[done : (done := done + len(whole)), None]
        log_weights, k = smoothed(-whole / np.maximum(own, 1))
        pointwise = whole / own
        unreliable += int((~((k <= limit) | (np.ptp(pointwise, axis=1) < _FLAT))).sum())
        parts.append([_log_sum(log_weights + pointwise), _log_sum(pointwise - log_count)])
    elpd, within = np.concatenate([np.empty((2, 0)), *parts], axis=1)
    # A density and a probability of the same response are not on one scale.
    outcomes = [
        (
            item.law.distribution.support.whole,
            *(single.data[name].astype(float).tobytes() for name in _as_seen(item)),
        )
        for single, item in zip(singles, model.likelihoods, strict=True)
    ]
    found: LeaveOneOut = {
        "elpd": repeats @ elpd,
        "error": error_of_sum(elpd, repeats),
        "effective_parameters": repeats @ (within - elpd),
        "draws": count_of(draws),
        "max_pareto_k": limit,
        "unreliable_rows": unreliable,
        "pointwise": elpd.round(6).tolist(),
        "one_step_ahead": any(map(looks_back, singles)),
        "outcomes": hashlib.sha256(repr(outcomes).encode()).hexdigest(),
    }
    if (repeats != 1).any():
        found["weights"] = repeats.tolist()
    return found
