from functools import partial

import numpy as np

from harness.arrays import Array
from harness.backends.protocol import Batch, Densities, Loader, Notify, Plan, Probe, Program, Runner

STEPS_A_DRAW = 10


class MetropolisRunner:
    compiled = False

    def __init__(self, program: Program, plan: Plan, notify: Notify) -> None:
        module, self.steps = program.module(), program.options["steps"]
        self.versions: dict[str, str] = {}
        self.target = partial(module.log_prob, **program.inputs)
        self.size = module.dimension(**program.inputs)

    def log_density(self, probe: Probe) -> Densities:
        return Densities(self.target(probe.points))

    def sample(self, plan: Plan) -> Batch:
        rng = np.random.default_rng([*plan.seed, 1])
        starts = plan.starts.points if plan.starts else None
        self.points = rng.random((plan.chains, self.size)) if starts is None else starts
        self.scale: Array | float = 0.1
        self.warmup = 200 if plan.warmup is None else plan.warmup
        if self.warmup:
            self.scale = self.walk(self.warmup, rng)[:, self.warmup // 2 :].std(axis=(0, 1))
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        thin = plan.thin or 1
        draws = self.walk(plan.draws * thin, np.random.default_rng(plan.seed))
        settings = {"algorithm": f"{self.steps} walk", "warmup": self.warmup, "thin": thin}
        return Batch(draws[:, None, ::thin], settings, draws[..., 0].size * STEPS_A_DRAW)

    def walk(self, count: int, rng: np.random.Generator) -> Array:
        visited, density = [], self.target(self.points)
        for _ in range(count * STEPS_A_DRAW):
            proposed = self.points + self.scale * getattr(rng, self.steps)(size=self.points.shape)
            there = self.target(proposed)
            moves = -rng.exponential(size=len(there)) < there - density
            self.points = np.where(moves[:, None], proposed, self.points)
            density = np.where(moves, there, density)
            visited.append(self.points)
        return np.stack(visited[::STEPS_A_DRAW], axis=1)


RUNNER: Loader[Runner] = MetropolisRunner
