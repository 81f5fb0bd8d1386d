"""Finds which of a contender's quantities are functions of certain others.

Correlation cannot show it: an intercept may follow a slope to six digits, and still be free of it.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from harness.agreement.posterior import Posterior
from harness.arrays import Array
from harness.backends.nearby import HELD_OUT, STEP

# The share of a step that a relation may miss. A free direction among D parameters moves one of
# them by at least 1 / sqrt(D), which is more than this.
_STEP_TOLERANCE = 0.01
# The same for an exact relation among draws, as a share of an sd.
_DRAW_TOLERANCE = 1e-9
_DRAWS, _MOST_SCALARS = 400, 100


@dataclass(frozen=True, eq=False)
class Dependence:
    """What a program showed beyond its draws. The arrays have a row for each quantity."""

    is_parameter: Array
    # How each quantity changes between nearby points; None if the model is too large for that.
    steps: Array | None
    # Whether the program samples something that none of its quantities reveal.
    hides: bool = False

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **{name: x for name, x in vars(self).items() if x is not None})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Dependence:
        with np.load(io.BytesIO(content)) as stored:
            return cls(stored["is_parameter"], stored.get("steps"), bool(stored["hides"]))


def undetermined(
    posterior: Posterior, dependence: Dependence | None, wanted: Array, known: Array
) -> Array:
    """Mark those of the wanted quantities that are not shown to be functions of the known."""
    if wanted.any() and dependence and dependence.steps is not None:
        wanted = _by_steps(posterior, dependence.steps, wanted, known)
    return _by_draws(posterior, wanted, known) if wanted.any() else wanted


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def is_smooth(posterior: Posterior, steps: Array) -> Array:
    """A constant stands still, and a random quantity or a rounding error jumps."""
    size = np.median(np.abs(steps), axis=1)
    is_small = size < 1000 * STEP * posterior.diagnostics.quartile_range
    return np.asarray(np.isfinite(steps).all(axis=1) & (size > 0) & is_small)


def follow(steps: Array, known: Array) -> Array:
    """Mark the rows whose last steps can be foretold from those of the known rows."""
    steps, known = _unit(steps), _unit(known)
    weights = np.linalg.lstsq(known[:, :-HELD_OUT].T, steps[:, :-HELD_OUT].T, rcond=1e-10)[0]
    missed = steps[:, -HELD_OUT:] - weights.T @ known[:, -HELD_OUT:]
    whole = np.linalg.norm(steps[:, -HELD_OUT:], axis=1)
    return np.asarray(np.linalg.norm(missed, axis=1) < _STEP_TOLERANCE * whole)


def _by_steps(posterior: Posterior, steps: Array, wanted: Array, known: Array) -> Array:
    smooth = is_smooth(posterior, steps)
    rows, helpers = np.flatnonzero(wanted & smooth), np.flatnonzero(known & smooth)
    # Close up, b ** 2 tells b. Over the whole posterior, it may not.
    are_twins = np.abs(_unit(steps[rows]) @ _unit(steps[helpers]).T) > 1 - 1e-6
    draws = posterior.draws.reshape(len(steps), -1)
    folded = [j for i, j in np.argwhere(are_twins) if _folds(draws[rows[i]], draws[helpers[j]])]
    helpers = np.delete(helpers, folded)
    free = wanted.copy()
    if len(rows) and len(helpers):
        free[rows] = ~follow(steps[rows], steps[helpers])
    return free


def _folds(x: Array, function: Array) -> bool:
    """Whether x both rises and falls as a function of it rises."""
    changes = np.diff(x[np.argsort(function)])
    return bool(min(changes.max(), -changes.min()) > 0.05 * x.std())


def _forms(x: Array, scalars: Array) -> Iterator[Array]:
    """Yield the one-to-one functions of a parameter that programs usually report."""
    yield from (x, np.exp(x), special.expit(x), np.tanh(x), np.log(x), special.logit(x))
    yield from (np.exp(power * np.log(x)) for power in (-2, -1, -0.5, 0.5, 2))
    yield from (x * scale for scale in scalars)


def _by_draws(posterior: Posterior, wanted: Array, known: Array) -> Array:
    """With draws alone, look for the exact relations that reparameterisations mostly use."""
    draws = posterior.draws.reshape(len(wanted), -1)
    draws = draws[:, :: max(1, draws.shape[1] // _DRAWS)]
    is_usable = known & np.isfinite(draws).all(axis=1)
    parts = [draws[rows] for rows in posterior.rows.values() if is_usable[rows].all()]
    # Short vectors count as scalars, since a raw intercept is shifted by every slope.
    parts.sort(key=len)
    most = min(_MOST_SCALARS, draws.shape[1] // 4)
    fitting = np.cumsum([len(part) for part in parts]) <= most
    scalars = np.concatenate([draws[:0], *parts[: int(fitting.sum())]])
    scalars = scalars[np.ptp(scalars, axis=1) > 0]
    centred = _unit(scalars - scalars.mean(axis=1, keepdims=True))
    _, sizes, basis = np.linalg.svd(centred, full_matrices=False)
    basis = basis[sizes > 1e-12]

    def remainder(x: Array) -> Array:
        x = _unit(x - x.mean(axis=1, keepdims=True))
        return np.asarray(x - x @ basis.T @ basis)

    def is_linear(x: Array, partners: list[Array]) -> Array:
        """Whether each row is linear in the scalars and in the same row of one partner."""
        x = remainder(x)
        misses = [x, *(x - (x * y).sum(axis=1, keepdims=True) * y for y in partners)]
        return np.asarray(np.any(np.linalg.norm(misses, axis=-1) < _DRAW_TOLERANCE, axis=0))

    free = wanted.copy()
    with np.errstate(all="ignore"):
        for variable, rows in posterior.rows.items():
            if not free[rows].any():
                continue
            x = draws[rows]
            partners = [_unit(remainder(part)) for part in parts if len(part) == len(x)]
            for form in _forms(x, scalars):
                free[rows] &= ~is_linear(form, partners)
                if not free[rows].any():
                    break
            if free[rows].any() and (square := _from_cholesky(x, variable.coordinates)) is not None:
                is_fixed = np.ptp(square, axis=1) < _DRAW_TOLERANCE * np.abs(square).max(axis=1)
                free[rows] &= not (is_fixed | is_linear(square, partners)).all()
    return free


def _from_cholesky(x: Array, coordinates: tuple[str, ...]) -> Array | None:
    """Return the matrix whose Cholesky factor these draws are, if they are one."""
    size = round(len(x) ** 0.5)
    if coordinates[-1:] != (f"{size},{size}",):
        return None
    factor = x.T.reshape(-1, size, size)
    if np.triu(factor, 1).any() or (factor.diagonal(axis1=1, axis2=2) <= 0).any():
        return None
    return np.asarray((factor @ factor.swapaxes(1, 2)).reshape(len(factor), -1).T)
