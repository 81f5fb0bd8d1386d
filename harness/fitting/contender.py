"""One party to a comparison, and the accounting of its draws and its time."""

from __future__ import annotations

import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from harness import backends
from harness.agreement import convergence
from harness.agreement.convergence import Convergence
from harness.agreement.parity import Parity
from harness.agreement.posterior import Posterior
from harness.agreement.relations import Dependence
from harness.agreement.trail import Trail
from harness.agreement.verdict import Standing
from harness.arrays import Array
from harness.backends import Backend, pool
from harness.backends.protocol import Batch, Plan, Program
from harness.errors import BackendError, InputError
from harness.formats.result import ContenderEntry, Reported, Seconds
from harness.optimize.tuning import Tuning
from harness.settings import Settings
from harness.spec.schema import as_mapping
from harness.system.progress import Progress

FIRST_DRAWS = 1000
# Numbers held for one contender, and numbers that a worker returns at once.
MAX_CELLS, CELLS_AT_ONCE = 400_000_000, 15_000_000


def _seconds(compile: float, prepare: float, sample: float) -> Seconds:
    return Seconds(
        compile=compile, prepare=prepare, sample=sample, total=compile + prepare + sample
    )


class Contender:
    """Draws that are already there, such as a stored run's."""

    def __init__(self, name: str, settings: Settings, posterior: Posterior | None = None) -> None:
        self.name, self.settings, self.posterior = name, settings, posterior
        self.error: str | None = None
        self.parity = Parity("not checked", "it is a stored run")
        # A fault that its own diagnostics cannot see, such as a mode that it never visited.
        self.blind_spot: str | None = None
        # Known if there is a model, and the draws give all of its parameters.
        self.trail: Trail | None = None
        self.dependence: Dependence | None = None

    @property
    def convergence(self) -> Convergence | None:
        if self.posterior is None or self.error:
            return None
        found = convergence.assess(self.posterior, self.settings.check)
        unseen = self.blind_spot or (self.trail and self.trail.miss and self.trail.miss.description)
        if not unseen:
            return found
        problems = (unseen, *(problem for problem in found.problems if problem not in unseen))
        return replace(found, problems=problems, curable=found.curable and not self.is_misplaced)

    @property
    def is_misplaced(self) -> bool:
        """Whether the chains are in the wrong place, and more draws would not move them."""
        miss = self.trail and self.trail.miss
        return bool(self.blind_spot or (miss and not miss.curable))

    @property
    def standing(self) -> Standing:
        draws = self.posterior.count if self.posterior else 0
        return Standing(
            self.error, self.parity, self.convergence, draws, not isinstance(self, Live)
        )

    def record(self) -> ContenderEntry:
        """Return this contender's part of result.json."""
        found, standing = self.convergence, self.standing
        chains = self.posterior.draws.shape[1] if self.posterior else None
        return {
            "status": standing.status,
            "error": self.error,
            "problems": list(found.problems) if found else [],
            "parity": {"state": self.parity.state, "detail": self.parity.detail},
            "min_ess": found.min_ess if found else None,
            "max_rhat": found.max_rhat if found else None,
            "divergences": found.divergences if found else None,
            "autocorrelation_times": found.length if found else None,
            "chains": chains,
            "draws": standing.draws // chains if chains else None,
            "compiled": False,
            "seconds": _seconds(0.0, 0.0, 0.0),
            "algorithm": "stored run",
            "speed": None,
            "program": None,
        }


class Live(Contender, ABC):
    """A program that runs in a backend's worker."""

    def __init__(self, name: str, program: Program, settings: Settings, progress: Progress) -> None:
        super().__init__(name, settings)
        self.program, self.progress = program, progress
        self.parity = Parity("not checked", "it did not run")
        self.compiled, self.versions = False, dict[str, str]()
        self.seconds = dict.fromkeys(["compile", "prepare", "sample"], 0.0)
        self.repeat_speeds: list[float] = []
        sampler = settings.sampler
        self.plan = Plan(
            chains=sampler.chains,
            draws=sampler.draws or FIRST_DRAWS,
            cores=settings.cores,
            seed=self.seed(),
            warmup=sampler.warmup,
            thin=sampler.thin,
            target_accept=sampler.target_accept,
            max_depth=sampler.max_depth,
        )
        # Draws for each chain that have been asked for and kept.
        self.drawn = 0
        # Set once more draws could not change the verdict.
        self.is_finished = False
        self._requests = 0
        self._reported: Reported = {}
        self._evaluations, self._loading = 0, 0.0
        self._peak: float | None = None
        self._worker: pool.Worker | None = None

    @property
    def backend(self) -> Backend:
        return backends.get(self.program.backend)

    def seed(self, *stream: int) -> tuple[int, ...]:
        return (self.settings.seed, zlib.crc32(self.name.encode()), *stream)

    @abstractmethod
    def interpret(self, batch: Batch, rng: np.random.Generator) -> Posterior:
        """Turn what the runner returned into the reported quantities."""

    def start(self) -> None:
        self._worker = pool.worker(self.program.backend)

    def finish(self) -> None:
        """Let go of the worker. A shared one stays warm for the next run."""

    def follow(self, tuning: Tuning, points: Array) -> None:
        """Note where a batch of draws lies, in the layout of the tuning's model."""
        self.trail = Trail.of(tuning, points, self.trail if self.drawn else None)
        self.blind_spot = tuning.impropriety

    def request(self, method: str, *arguments: Any) -> tuple[Any, float]:
        limit = self.settings.time_limit
        if limit and method in ("sample", "resume"):
            limit = max(limit - self.seconds["sample"], 1e-3)
            if self.backend.recompiles and not self.plan.gaussian:
                # Compiling is not sampling, and `grow` holds the rest to the limit.
                limit += 2 * self._loading
        elif limit:
            limit = max(limit, 1800)
        worker = self._worker = self._worker or pool.worker(self.program.backend)
        reply = worker.request(
            self.name, method, *arguments, notify=self.progress.notice, limit=limit
        )
        self._peak = worker.peak_megabytes()
        return reply

    def load(self) -> None:
        (self.compiled, self.versions), seconds = self.request("load", self.program, self.plan)
        self.seconds["compile"] = self._loading = seconds

    def room(self) -> int:
        """Return the most draws for each chain that the budget allows."""
        assert self.posterior is not None
        if self.is_finished:
            return self.drawn
        budget = min(self.settings.check.max_draws, MAX_CELLS // len(self.posterior.draws))
        return budget * self.drawn // self.posterior.count

    def grow(self, draws: int) -> None:
        """Bring each chain up to this many draws."""
        self.progress.step(f"{self.name}: sampling {self.plan.chains} chains of {draws:,} draws")
        later: list[Posterior] = []
        while self.drawn < draws:
            at_once = max(CELLS_AT_ONCE // (self.width() * self.plan.chains), FIRST_DRAWS)
            count = math.ceil((draws - self.drawn) / math.ceil((draws - self.drawn) / at_once))
            self._requests += 1
            plan = replace(self.plan, draws=count, seed=self.seed(self._requests))
            batch, seconds = self.request("resume" if self.drawn else "sample", plan)
            self.seconds["compile"] += batch.compile_seconds
            self.seconds["sample"] += seconds - batch.compile_seconds
            if self.seconds["sample"] > (self.settings.time_limit or math.inf):
                raise BackendError(pool.TOO_SLOW)
            self._evaluations += batch.evaluations
            more = self.interpret(batch, np.random.default_rng(self.seed(self._requests, 1 << 20)))
            if self.drawn:
                later.append(more)
            else:
                self.posterior, self._reported = more, _labelled(batch.settings)
            self.drawn += count
        if later and self.posterior:
            self.posterior = self.posterior.extended(*later)

    def restart(self, stream: int) -> None:
        """Forget the draws and their time, and move on to other seeds."""
        self.drawn, self.posterior, self._requests = 0, None, stream
        self.seconds = self.seconds | {"sample": 0.0}

    def width(self) -> int:
        return len(self.posterior.draws) if self.posterior else 1

    @property
    def speed(self) -> float | None:
        found = self.convergence
        return found.min_ess / (self.seconds["prepare"] + self.seconds["sample"]) if found else None

    def record(self) -> ContenderEntry:
        return {
            **super().record(),
            "compiled": self.compiled,
            "seconds": _seconds(**self.seconds),
            "backend": self.program.backend,
            "compiles": self.backend.compile_cost > 0,
            "counts": self.backend.counts,
            "algorithm": None,
            **self._reported,
            # Only a sampler that builds trees has a use for one.
            "target_accept": self.plan.target_accept if self._reported.get("max_depth") else None,
            "speed": self.speed,
            "repeat_speeds": self.repeat_speeds,
            "evaluations": self._evaluations,
            "peak_megabytes": self._peak,
            "versions": self.versions,
        }


def _labelled(reported: Mapping[str, Any]) -> Reported:
    """Add the depth limit, and any thinning, to what a library says that it ran."""
    depth, thin = reported.get("max_depth"), reported.get("thin") or 1
    parts = [reported["algorithm"]] if "algorithm" in reported else []
    parts += [f"depth limit {depth}"] * bool(depth) + [f"thinned by {thin}"] * (thin > 1)
    return cast(Reported, {**reported, "algorithm": ", ".join(parts) or None})


def read_names(entry: Mapping[str, Any], place: str) -> dict[str, str | list[str]]:
    """Return a contender's `names`: for each of its own, the shared one or a list of them."""
    names, taken = dict(as_mapping(entry.get("names"), f"{place}.names")), set()
    for own, given in names.items():
        for target in given if isinstance(given, list) and given else [given]:
            if not isinstance(target, str) or not target:
                raise InputError(f"{place}.names.{own}: expected a name or a list of names.")
            if target in taken:
                raise InputError(f"{place}.names: two quantities are both called {target!r}.")
            taken.add(target)
    return names


def guarded(contender: Contender, action: Any, *arguments: Any) -> None:
    """Do something for one contender. If it fails, that costs the others nothing."""
    if contender.error is None:
        try:
            action(*arguments)
        except BackendError as error:
            contender.error, contender.posterior = str(error), None
