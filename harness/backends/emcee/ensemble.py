"""One ensemble: a chain of emcee. Ensembles share no state, so R-hat across them means something."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import emcee
import numpy as np

from harness.arrays import Array
from harness.backends.emcee.moves import StudentMove
from harness.backends.protocol import Plan
from harness.errors import BackendError
from harness.optimize.gaussian import Gaussian

type LogProb = Callable[[Array], Array]

TUNED_WALKERS = 20
STOCK_THIN = 20
STOCK_WARMUP = 1000
MAX_MOVES = 300


@dataclass(eq=False)
class Ensemble:
    positions: Array
    gaussian: Gaussian | None = None
    move: StudentMove | None = None
    log_prob: Array | None = None
    evaluations: int = 0

    def run(self, target: LogProb, steps: int, thin: int, rng: np.random.Generator) -> Array:
        """Advance, and return the kept positions with axes (step, walker, coordinate)."""
        gaussian, start = self.gaussian, self.positions
        factor = gaussian.factor().T.copy() if gaussian else None

        def colour(z: Array) -> Array:
            return z @ factor + gaussian.mean if gaussian else z

        def log_prob(z: Array) -> Array:
            self.evaluations += len(z)
            return target(colour(z))

        if self.move and gaussian:
            self.move.rng, start = rng, gaussian.whiten(start)
        sampler = emcee.EnsembleSampler(*start.shape, log_prob, moves=self.move, vectorize=True)
        # emcee silently ignores any other kind of random state.
        legacy = np.random.RandomState(rng.integers(2**32)).get_state()
        state = emcee.State(start, self.log_prob, random_state=legacy)
        kept = np.empty((steps, *start.shape))
        for i, new in enumerate(
            sampler.sample(
                state, iterations=steps, thin_by=thin, store=False, skip_initial_state_check=True
            )
        ):
            kept[i], self.log_prob = new.coords, new.log_prob
        kept = colour(kept)
        self.positions = kept[-1] if steps else self.positions
        return kept

    def draw(self, target: LogProb, plan: Plan, rng: np.random.Generator) -> Array:
        self.evaluations = 0
        thin = (plan.thin or 1) * (1 if self.move else STOCK_THIN)
        return self.run(target, math.ceil(plan.draws / TUNED_WALKERS), thin, rng).swapaxes(0, 1)


def _scatter(target: LogProb, count: int, propose: Callable[[int, float], Array]) -> Array:
    """Return starts with a finite density, drawing closer in each time some have none."""
    points = propose(count, 1.0)
    for attempt in range(200):
        invalid = ~np.isfinite(target(points))
        if not invalid.any():
            return points
        points[invalid] = propose(int(invalid.sum()), 0.97**attempt)
    raise BackendError("emcee found no starting points with a finite density.")


def stock(
    target: LogProb, centre: Array, spread: float, plan: Plan, rng: np.random.Generator
) -> Ensemble:
    walkers = max(32, 2 * len(centre) + 2)
    ensemble = Ensemble(
        _scatter(
            target,
            walkers,
            lambda n, s: centre + s * rng.uniform(-spread, spread, (n, len(centre))),
        )
    )
    warmup = STOCK_WARMUP if plan.warmup is None else plan.warmup
    ensemble.run(target, min(warmup, 1), max(warmup, 1), rng)
    return ensemble


def _autocorrelation_time(history: Array) -> float:
    """Estimate the slowest coordinate's time from how far the walkers' own means differ."""
    features = np.concatenate([history, np.abs(history - history.mean(axis=(0, 1)))], axis=2)
    centred = features - features.mean(axis=(0, 1))
    lag = max(1, len(history) // 4)
    correlation = (centred[lag:] * centred[:-lag]).mean(axis=(0, 1)) / (centred**2).mean(
        axis=(0, 1)
    )
    return float(-lag / np.log(np.clip(np.nan_to_num(correlation, nan=1).max(), 1e-9, 0.98)))


def tuned(target: LogProb, start: Array, plan: Plan, rng: np.random.Generator) -> Ensemble:
    """Warm up: refit the approximation to the walkers a few times, then freeze it."""
    gaussian = plan.gaussian
    assert gaussian is not None
    offsets = lambda n, s: start + s * (gaussian.draw(n, rng) - gaussian.mean) / 2  # noqa: E731
    move = StudentMove([block for block in (gaussian.shared, gaussian.local.ravel()) if len(block)])
    ensemble = Ensemble(_scatter(target, TUNED_WALKERS, offsets), gaussian, move)
    history, tries = [], move.independent + move.local
    steps = max(1, round((plan.warmup or 0) / 20))
    for stage in range(4 if plan.warmup else 0):
        for _ in range(2):
            move.accepted[:] = 0
            history.append(ensemble.run(target, steps, 1, rng))
            rates = move.accepted / (
                steps * TUNED_WALKERS * np.maximum([move.independent, move.local], 1)
            )
            move.innovation = float(
                np.clip(move.innovation * np.exp(2 * (rates[1] - 0.35)), 0.01, 1)
            )
        recent = np.concatenate(history[max(1, len(history) // 3) :])
        if rates[0] > 0.6 and stage:
            break
        # About this many proposals leave a walker's last position forgotten.
        by_jumps, by_walking = (
            1.5 / max(rates[0], 1e-3),
            4 / (max(rates[1], 0.05) * move.innovation**2),
        )
        moved = np.mean(np.any(recent[1:] != recent[:-1], axis=2)) if len(recent) > 1 else 0.0
        effective = (
            recent[..., 0].size * max(moved, 0.05) * min(1, tries / min(by_jumps, by_walking)) / 2
        )
        if stage < 3:
            ensemble.gaussian = (ensemble.gaussian or gaussian).refitted(recent, max(effective, 5))
            move.fit_tails(ensemble.gaussian.whiten(recent).reshape(-1, len(start)))
        move.independent = int(min(math.ceil(by_jumps), 40))
        move.local = int(
            min(math.ceil(by_walking * min(1, by_jumps / by_walking / 2) ** 2 / 4), 40)
        )
        tries = move.independent + move.local
    return ensemble
