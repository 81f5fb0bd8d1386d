"""Predictions for a table's rows: summarised block by block, or as draws."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from harness.agreement.diagnostics import INTERVAL
from harness.analysis.draws import MAX_DRAWS, count_of, in_parts
from harness.arrays import Array, Values
from harness.data.files import Source
from harness.errors import InputError
from harness.model.evaluate import evaluate
from harness.prediction.fit import Fit
from harness.prediction.means import has_mean
from harness.prediction.rows import Request, Rows

if TYPE_CHECKING:
    import xarray as xr

# Unless a number of draws is asked for, rows times draws comes to about this, within limits.
CELLS, LEAST_DRAWS = 100_000_000, 400
# How many times dearer a mean is by quadrature.
_QUADRATURE = 100
_CELLS_IN_A_BLOCK = 100_000
MAX_KEPT_CELLS = 100_000_000
_TAILS = np.array([(1 - INTERVAL) / 2, (1 + INTERVAL) / 2])
_OF_MEANS = ("mean", "sd", "q2.5", "q97.5")
_OF_NEW = ("predictive_q2.5", "predictive_q97.5")


def _draws(fit: Fit, rows: Rows, request: Request) -> Values:
    response = rows.response
    cost = len(rows.positions) * response.model.size(response.across)
    cost *= 1 if response.law.mean else _QUADRATURE
    cost = max(cost, response.knots) * response.knots**2
    usual = int(np.clip(CELLS // max(cost, 1), LEAST_DRAWS, MAX_DRAWS))
    return rows.levels.completed(fit.draws(request.draws or usual))


def _sorted(draws: Array) -> Array:
    """Put the draws in order along a last axis. If one is NaN, all are."""
    ordered = np.moveaxis(draws, 0, -1).copy()
    ordered.sort()
    ordered[np.isnan(ordered[..., -1])] = np.nan
    return ordered


def _summary(means: Array, new: Array, has_categories: bool) -> Array:
    """Return each row's figures, with axes (figure, row, element)."""
    count, ordered = len(means), _sorted(means)
    place = _TAILS * (count - 1)
    below, above = (
        ordered[..., np.floor(place).astype(int)],
        ordered[..., np.ceil(place).astype(int)],
    )
    ends = np.where(below == above, below, below + (above - below) * (place % 1))
    mean = ordered.mean(axis=-1)
    if has_categories:
        passed = (mean.cumsum(axis=-1)[..., :-1, None] < _TAILS).sum(axis=1, keepdims=True)
        limits = np.where(np.isnan(mean)[..., None], np.nan, passed)
    else:
        # A new value falls below the k-th of n draws with probability k / (n + 1).
        ranks = np.clip(np.round(_TAILS * (count + 1)).astype(int), 1, count)
        limits = _sorted(new)[..., ranks - 1]
    sd = ordered.std(axis=-1, ddof=1)
    return np.array([mean, sd, *np.moveaxis(ends, -1, 0), *np.moveaxis(limits, -1, 0)])


def _blocks(part: slice, inputs: Values, step: int) -> Iterator[tuple[slice, Values]]:
    for start in range(part.start, part.stop, step):
        own = slice(start - part.start, min(start + step, part.stop) - part.start)
        block = slice(start, min(start + step, part.stop))
        yield block, {name: values[own] for name, values in inputs.items()}


def _facts(fit: Fit, rows: Rows, count: int, undefined: int) -> dict[str, Any]:
    notes = [*fit.notes, *rows.notes]
    if not has_mean(rows.response.law):
        notes.append(f"The expected {rows.response.title} cannot be worked out, so it is blank.")
    if undefined:
        notes.append(
            f"Some figures are blank in {undefined:,} of the rows, where some draws leave the model"
            " undefined, as with a probability above 1."
        )
    return {"response": rows.response.title, "backend": fit.backend, "draws": count, "notes": notes}


def summarised(fit: Fit, source: Source, request: Request, cores: int) -> pd.DataFrame:
    rows = Rows(fit.problem, source, request, are_apart=False)
    response, draws, length = rows.response, _draws(fit, rows, request), len(source.frame)
    count, width = count_of(draws), response.model.size(response.across)
    figures, trials = np.full((6, length, width), np.nan), np.full(length, np.nan)

    def work(block: tuple[slice, Values]) -> None:
        part, inputs = block
        rng, where = np.random.default_rng([request.seed, part.start]), rows.positions[part]
        with np.errstate(all="ignore"):
            scope = rows.levels.scope(inputs, len(where), draws, rng)
            figures[:, where] = _summary(*rows.simulate(scope, count, rng), response.has_categories)
        if out_of := response.law.first("trials"):
            trials[where] = evaluate(out_of, scope)

    step = max(1, _CELLS_IN_A_BLOCK // (count * width))
    threads = ThreadPoolExecutor(cores)
    try:
        with threadpool_limits(1):
            for part, inputs in rows.stretches():
                list(threads.map(work, _blocks(part, inputs, step)))
    finally:
        threads.shutdown(cancel_futures=True)
    table = pd.DataFrame(_named(rows, figures))
    if response.law.first("trials"):
        table["trials"] = trials
    if rows.groups is not None:
        table["groups"] = pd.Series(rows.groups, rows.positions)
    shown = figures[:, rows.positions] if has_mean(response.law) else figures[4:, rows.positions]
    table.attrs.update(_facts(fit, rows, count, int(np.isnan(shown).any(axis=(0, 2)).sum())))
    return table


def _as_labels(positions: Array, labels: list[str]) -> pd.Categorical[str]:
    return pd.Categorical.from_codes(np.nan_to_num(positions, nan=-1).astype(int), pd.Index(labels))


def _named(rows: Rows, figures: Array) -> dict[str, Any]:
    response, named = rows.response, dict(zip((*_OF_MEANS, *_OF_NEW), figures, strict=True))
    if not response.across:
        return {name: values[:, 0] for name, values in named.items()}
    each = _OF_MEANS if response.has_categories else named
    found: dict[str, Any] = {
        f"{name}[{label}]": named[name][:, k]
        for name in each
        for k, label in enumerate(response.labels)
    }
    rest = (name for name in named if name not in each)
    return found | {name: _as_labels(named[name][:, 0], response.labels) for name in rest}


def drawn(fit: Fit, source: Source, request: Request) -> xr.Dataset:
    """All rows go together, so that those of one new group share its effects."""
    import xarray as xr

    rows = Rows(fit.problem, source, request, are_apart=True)
    response, draws, length = rows.response, _draws(fit, rows, request), len(source.frame)
    count, width = count_of(draws), response.model.size(response.across)
    if count * length * width > MAX_KEPT_CELLS:
        raise InputError(
            f"{count:,} draws of {length:,} rows are too many to keep: the limit is"
            f" {MAX_KEPT_CELLS:,} numbers. Lower `draws`, or split the table."
        )
    means = np.full((count, length, width), np.nan)
    new = np.full((count, length, 1 if response.has_categories else width), np.nan)
    rng, where = np.random.default_rng(request.seed), rows.positions
    for _, inputs in rows.stretches(length):
        start = 0
        for part in in_parts(draws, max(len(where) * width, response.knots) * response.knots):
            own = slice(start, start := start + count_of(part))
            with np.errstate(all="ignore"):
                scope = rows.levels.scope(inputs, len(where), part, rng)
            means[own, where], new[own, where] = rows.simulate(scope, count_of(part), rng)
    dims = ("draw", "row", "category" if response.has_categories else "element")
    coords: dict[str, Any] = {"row": np.arange(1, length + 1)}
    coords |= {dims[2]: response.labels} if response.across else {}
    if rows.groups is not None:
        groups = pd.Series(rows.groups, where).astype("str").reindex(range(length), fill_value="")
        coords["groups"] = ("row", groups.to_numpy(dtype=str))
    facts = _facts(fit, rows, count, int(np.isnan(new[:, where]).any(axis=(0, 2)).sum()))
    has_elements = response.across and not response.has_categories
    variables = {
        "expected": (dims, means) if response.across else (dims[:2], means[..., 0]),
        "predictive": (dims, new) if has_elements else (dims[:2], new[..., 0]),
    }
    return xr.Dataset(variables, coords, facts | {"notes": " ".join(facts["notes"])})
