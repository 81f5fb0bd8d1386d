from functools import partial

import numpy as np

from harness.backends.protocol import Batch, Densities

STEPS_A_DRAW = 10


class MetropolisRunner:
    compiled = False

    def __init__(self, program, plan, notify):
        module, self.steps, self.versions = program.module(), program.options["steps"], {}
        self.target = partial(module.log_prob, **program.inputs)
        self.size = module.dimension(**program.inputs)

    def log_density(self, probe):
        return Densities(self.target(probe.points))

    def sample(self, plan):
        rng = np.random.default_rng([*plan.seed, 1])
        self.points = plan.starts.points if plan.starts else rng.random((plan.chains, self.size))
        self.scale, self.warmup = 0.1, 200 if plan.warmup is None else plan.warmup
        if self.warmup:
            self.scale = self.walk(self.warmup, rng)[:, self.warmup // 2 :].std(axis=(0, 1))
        return self.resume(plan)

    def resume(self, plan):
        draws = self.walk(plan.draws * plan.thin, np.random.default_rng(plan.seed))
        settings = {"algorithm": f"{self.steps} walk", "warmup": self.warmup, "thin": plan.thin}
        return Batch(draws[:, None, :: plan.thin], settings, draws[..., 0].size * STEPS_A_DRAW)

    def walk(self, count, rng):
        visited, density = [], self.target(self.points)
        for _ in range(count * STEPS_A_DRAW):
            proposed = self.points + self.scale * getattr(rng, self.steps)(size=self.points.shape)
            there = self.target(proposed)
            moves = -rng.exponential(size=len(there)) < there - density
            self.points = np.where(moves[:, None], proposed, self.points)
            density = np.where(moves, there, density)
            visited.append(self.points)
        return np.stack(visited[::STEPS_A_DRAW], axis=1)


RUNNER = MetropolisRunner
