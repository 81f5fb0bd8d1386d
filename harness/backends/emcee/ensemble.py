"""One ensemble, which is emcee's chain. Ensembles share no state, so R-hat can compare them."""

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
# In log density below the median walker, beyond the 2 that each parameter is allowed.
STRANDED = 50
MAX_MOVES = 40
STAGES = 6
GOOD_ACCEPTANCE = 0.58


@dataclass(eq=False)
class Ensemble:
    positions: Array
    gaussian: Gaussian | None = None
    move: StudentMove | None = None
    log_prob: Array | None = None
    # Counted as they are made: densities, steps of all the walkers, and steps before the draws.
    evaluations: int = 0
    steps: int = 0
    warmup: int = 0

    def run(self, target: LogProb, steps: int, thin: int, rng: np.random.Generator) -> Array:
        """Advance, and return the kept positions with axes (step, walker, coordinate)."""
        gaussian, start = self.gaussian, self.positions
        colour = gaussian.dense().forward if gaussian else lambda z: (z, 0.0)

        def log_prob(z: Array) -> Array:
            self.evaluations += len(z)
            points, jacobians = colour(z)
            return np.fmax(target(points) + jacobians, -np.inf)

        if self.move and gaussian:
            self.move.begin(steps * thin, rng)
            start = gaussian.whiten(start)
        sampler = emcee.EnsembleSampler(*start.shape, log_prob, moves=self.move, vectorize=True)
        # emcee silently ignores any other kind of random state.
        legacy = np.random.RandomState(rng.integers(2**32)).get_state()
        state = emcee.State(start, self.log_prob, random_state=legacy)
        kept = np.empty((steps, *start.shape))
        # emcee first evaluates a start whose density it is not given.
        before = self.evaluations + len(start) * (self.log_prob is None)
        for i, new in enumerate(
            sampler.sample(
                state, iterations=steps, thin_by=thin, store=False, skip_initial_state_check=True
            )
        ):
            kept[i], self.log_prob = new.coords, new.log_prob
        # It counts only the steps that it stores. A stretch step evaluates each walker once.
        self.steps += self.move.steps if self.move else (self.evaluations - before) // len(start)
        kept = colour(kept)[0]
        self.positions = kept[-1] if steps else self.positions
        return kept

    def draw(self, target: LogProb, plan: Plan, rng: np.random.Generator) -> Array:
        self.evaluations = self.steps = 0
        thin = STOCK_THIN
        if self.move:
            thin = min(
                plan.effort, math.ceil(MAX_MOVES / (self.move.independent + self.move.local))
            )
        thin *= plan.thin or 1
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
    if warmup and _recall_stranded(ensemble, rng):
        ensemble.run(target, 1, warmup, rng)
    return ensemble


def _recall_stranded(ensemble: Ensemble, rng: np.random.Generator) -> bool:
    """Move walkers that are far below the rest to among them, and say whether there were any.

    The stretch move cannot bring one back from a plateau, such as a curve's that has saturated.
    """
    points, heights = ensemble.positions, np.asarray(ensemble.log_prob)
    is_stranded = heights < np.median(heights) - STRANDED - 2 * points.shape[1]
    if not is_stranded.any():
        return False
    near, other = rng.choice(points[~is_stranded], (2, int(is_stranded.sum())))
    points[is_stranded], ensemble.log_prob = near + 0.01 * (other - near), None
    return True


def _choose_moves(move: StudentMove) -> None:
    """Set how many proposals make a step, so that kept draws are nearly independent."""
    jumps, walks = np.maximum(move.acceptance, 0.01)
    walks_to_forget = 3 / (walks * move.innovation**2)
    move.independent = int(np.clip(round(1.25 / jumps), 1, MAX_MOVES / 3))
    if jumps > GOOD_ACCEPTANCE:
        move.local = move.independent / 8
    else:
        move.local = min(max(0.8 / jumps, 1), walks_to_forget / 2, MAX_MOVES)


def tuned(target: LogProb, start: Array, plan: Plan, rng: np.random.Generator) -> Ensemble:
    """Warm up: while the approximation is poor, refit it to the walkers. Then freeze it."""
    gaussian = plan.gaussian
    assert gaussian is not None
    centre, colour = gaussian.whiten(start), gaussian.colour

    def around(count: int, spread: float) -> Array:
        return colour(centre + spread / 2 * rng.standard_normal((count, len(centre))))

    walkers = _scatter(target, TUNED_WALKERS, around)
    scales = np.intersect1d(gaussian.shared, plan.scales)
    move = StudentMove([scales, np.setdiff1d(gaussian.shared, scales), gaussian.local.ravel()])
    ensemble, history = Ensemble(walkers, gaussian, move), []
    steps = math.ceil((plan.warmup or 0) / 10)
    for stage in range(STAGES if steps else 0):
        history.append(ensemble.run(target, steps * (1 + stage // 2), 1, rng))
        jumps, walks = move.acceptance
        _choose_moves(move)
        if jumps > GOOD_ACCEPTANCE or stage == STAGES - 1:
            break
        move.innovation = float(np.clip(move.innovation * np.exp(2 * (walks - 0.4)), 0.01, 0.75))
        if stage:
            recent = np.concatenate(history[(stage + 1) // 2 :])
            effective = recent[..., 0].size * min(jumps * move.independent, 1) / 2
            ensemble.gaussian = gaussian = gaussian.refitted(recent, max(effective, 20))
            move.fit_tails(gaussian.whiten(recent).reshape(-1, len(start)))
    return ensemble
