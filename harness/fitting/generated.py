"""A contender whose program was printed from the model."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from harness import backends
from harness.agreement.posterior import Posterior, variables_of
from harness.arrays import Array
from harness.backends.protocol import Batch, Densities, Probe
from harness.fitting.contender import Live
from harness.formats.result import ContenderEntry
from harness.model.evaluate import (
    Scope,
    constrain,
    evaluate,
    log_posterior,
    shaped,
    split,
    unconstrain,
)
from harness.model.recovery import hidden_values
from harness.model.simulate import outputs
from harness.model.tree import Model
from harness.optimize import structure
from harness.optimize.flatten import in_shared_layout
from harness.optimize.tuning import Tuning
from harness.settings import Settings
from harness.system.progress import Progress

WARMUP, CAUTIOUS_WARMUP = 60, 200
# Each retry's acceptance target, if the attempt before it diverged.
RETRY_TARGETS = (0.95, 0.99, 0.998)
POOR_EFFICIENCY = 0.1
# The curvature at a mode says little of a coefficient's own scale, so one refit pays below this.
FAIR_EFFICIENCY = 0.3


def _depth(tuning: Tuning) -> int | None:
    """Return the depth at which NUTS makes a quarter turn of a nearly Gaussian posterior.

    That gives an independent draw. Left alone, NUTS takes as many steps again to see the
    trajectory turn back, and ends opposite its start, which tells little about the tails.
    """
    size = tuning.model.dimension
    if tuning.misfit > max(1, math.sqrt(size) / 10):
        return None
    return max(2, math.ceil(0.75 + math.log2(math.pi / 2 / tuning.gaussians[0].step_size)))


class Generated(Live):
    def __init__(
        self, backend: str, plain: Model, tuning: Tuning, settings: Settings, progress: Progress
    ) -> None:
        self.is_rewritten = backends.get(backend).accepts_rewrites
        self.tuning, self.model = tuning, tuning.model if self.is_rewritten else plain
        self._plain = plain
        is_tuned = settings.sampler.name == "tuned" and backends.get(backend).accepts_whitening
        printed = in_shared_layout(self.model) if is_tuned else self.model
        self.printer = backends.printer(backend, printed)
        super().__init__(
            backend, self.printer.program(dict(settings.backend[backend])), settings, progress
        )
        self._retries, self._last_points = 0, np.empty(0)
        if settings.sampler.name == "tuned":
            self.seconds["prepare"] = tuning.seconds
            rng = np.random.default_rng(self.seed())
            if not (self.is_rewritten and self.backend.accepts_whitening):
                modes = [g.colour(0 * g.mean)[None] for g in tuning.gaussians[:1]]
                self.plan = replace(
                    self.plan,
                    starts=self._own_probe(tuning.starts(self.plan.chains, rng)),
                    mode=next(map(self._own_probe, modes), None),
                )
            elif tuning.gaussians:
                # With more parameters, the chains take longer to come in from their starts.
                warmup = min(WARMUP + self.model.dimension // 100 * 2, CAUTIOUS_WARMUP)
                warmup = CAUTIOUS_WARMUP if tuning.is_awkward else warmup
                starts = tuning.starts(self.plan.chains, rng)
                self.plan = replace(
                    self.plan,
                    gaussian=tuning.preconditioner,
                    starts=self.probe(starts),
                    scales=tuning.scales,
                    warmup=warmup if self.plan.warmup is None else self.plan.warmup,
                    max_depth=self.plan.max_depth or _depth(tuning),
                )
        self._first_plan = self.plan

    @cached_property
    def plain_source(self) -> str | None:
        """The program of the model as it was written."""
        try:
            return backends.plain_printer(self.printer.backend, self._plain).source
        except backends.Unsupported:
            return None

    def restart(self, stream: int) -> None:
        super().restart(stream)
        # A refitted approximation took time to find, so a new fit may not start from it.
        self.plan, self._retries = self._first_plan, 0

    def probe(self, points: Array) -> Probe:
        printed = self.printer.model
        scope = constrain(printed, points)
        values = {
            name: shaped(printed, evaluate(expr, scope), expr.dims)
            for name, expr in self.printer.sampled().items()
        }
        free = {self.program.names[name]: x for name, x in split(printed, points).items()}
        return Probe(points, values, free)

    def densities(self, points: Array) -> Densities | None:
        """Evaluate the program at points in the shared layout, whatever its library's own is."""
        found: Densities | None = self.request("log_density", self.probe(points))[0]
        if found is None or not found.over:
            return found
        printed = self.printer.model
        whole, bare = (log_posterior(printed, points, jacobian) for jacobian in (True, False))
        with np.errstate(invalid="ignore"):
            return Densities(found.log_density + (whole - bare))

    def _own_probe(self, points: Array) -> Probe:
        """Return the probe at points that are in the layout of the tuning's model."""
        if self.is_rewritten:
            return self.probe(points)
        scope = constrain(self.tuning.model, points)
        return self.probe(
            unconstrain(self.model, {name: scope[name] for name in self.model.slices})
        )

    def width(self) -> int:
        return self.model.dimension

    def interpret(self, batch: Batch, rng: np.random.Generator) -> Posterior:
        model = self.model
        with np.errstate(all="ignore"):
            if isinstance(batch.draws, np.ndarray):
                points, scope = batch.draws, constrain(model, batch.draws)
            else:
                drawn = {name: batch.draws[own] for name, own in self.program.names.items()}
                values = {name: x.reshape(*x.shape[:3], -1) for name, x in drawn.items()}
                self.printer.check(values)
                points = unconstrain(self.printer.model, values)
                is_direct = values.keys() == model.slices.keys()
                scope = Scope(model, values) if is_direct else constrain(model, points)
            if not self.is_rewritten:
                points = self.tuning.rewrite.moved(points)
        self._last_points = points
        found = outputs(scope, points.shape[:3], rng)
        reported = {variable: found[variable.name] for variable in variables_of(model)}
        self.follow(self.tuning, points)
        hidden = hidden_values(self._plain, scope, points.shape[:3])
        return Posterior.of(
            reported, batch.diverging, batch.coupled, self.settings.cores, hidden, batch.stats
        )

    def grow(self, draws: int) -> None:
        super().grow(draws)
        while self._retune():
            super().grow(draws)

    def _retune(self) -> bool:
        """If the approximation served badly, refit it to the draws and start again."""
        found, plan, sampler = self.convergence, self.plan, self.settings.sampler
        if not (found and self.posterior and plan.gaussian) or self._retries == len(RETRY_TARGETS):
            return False
        count, points = self.posterior.count, self._last_points
        diverged = found.divergences > self.settings.check.max_divergent * count / 2
        is_rough = not self._retries and structure.own_scales(self.tuning.rewrite.original)
        least = FAIR_EFFICIENCY if is_rough else POOR_EFFICIENCY
        is_slow = found.min_ess < least * count and self._retries < 2
        can_refit = count >= 1000 and np.abs(points).max() < 1e100 and not self.is_misplaced
        if not (can_refit and (is_slow or (diverged and sampler.target_accept is None))):
            return False
        higher = next(
            t for t in RETRY_TARGETS if t > (plan.target_accept or 0) or t == RETRY_TARGETS[-1]
        )
        try:
            gaussian = plan.gaussian.refitted(
                points, max(found.min_ess * points[..., 0].size / count, 20)
            )
        except np.linalg.LinAlgError:
            return False
        self.plan = replace(
            plan,
            gaussian=gaussian,
            starts=self.probe(points[:, 0, -1]),
            max_depth=sampler.max_depth,
            effort=plan.effort * (3 if is_slow and count > 5000 else 1),
            warmup=CAUTIOUS_WARMUP * (self._retries + 1) if sampler.warmup is None else plan.warmup,
            target_accept=(
                higher if diverged and sampler.target_accept is None else plan.target_accept
            ),
        )
        self._retries, self.drawn = self._retries + 1, 0
        return True

    def record(self) -> ContenderEntry:
        record = super().record()
        if self._retries:
            record["algorithm"] = f"{record['algorithm']}, refitted to earlier draws"
        return record | {
            "sampler": self.settings.sampler.name,
            "retunings": self._retries,
        }
