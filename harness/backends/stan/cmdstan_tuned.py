"""Samples a whitened Stan program with CmdStan, one process for each chain."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness.arrays import Array, Values
from harness.backends.protocol import POINT, Batch, Plan, nuts_batch, stacked
from harness.backends.stan import answers, cmdstan
from harness.backends.stan.cmdstan import words
from harness.backends.stan.data import to_json
from harness.backends.stan.on_cmdstan import Compiled

# Whitened draws are in posterior sds, so they need few, and printing is much of what Stan spends.
DIGITS = 9


class TunedRunner(Compiled):
    def sample(self, plan: Plan) -> Batch:
        assert plan.gaussian is not None
        assert plan.starts is not None
        assert plan.starts.points is not None
        self._data = self._write("data.json", self._inputs.text(plan.gaussian))
        self._ends = plan.gaussian.whiten(plan.starts.points)
        self._step_sizes: dict[int, float] = {}
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        with ThreadPoolExecutor(plan.cores) as pool:
            chains = list(pool.map(lambda chain: self._chain(plan, chain), range(plan.chains)))
        values, stats, settings = zip(*chains, strict=True)
        return nuts_batch(stacked(values), stacked(stats), settings[0])

    def _arguments(self, plan: Plan, chain: int) -> list[str]:
        assert plan.gaussian is not None
        size = self._step_sizes.get(chain)
        warmup = 0 if size else plan.warmup
        # Stan draws the step size towards ten times the first, and harder as gamma grows.
        size = size or plan.gaussian.step_size / (10 if warmup else 1)
        return [
            *words(init=self._write(f"{chain}.json", to_json({"z_": self._ends[chain]}))),
            *("random", f"seed={plan.chain_seed(chain)}", "sample"),
            *words(num_samples=plan.draws * (plan.thin or 1), num_warmup=warmup, thin=plan.thin),
            *("adapt", *words(engaged=int(warmup != 0), delta=plan.target_accept, gamma=0.2)),
            *("algorithm=hmc", "engine=nuts", *words(max_depth=plan.max_depth)),
            *words(metric="unit_e", stepsize=size),
        ]

    def _chain(self, plan: Plan, chain: int) -> tuple[Values, dict[str, Array], dict[str, Any]]:
        assert plan.gaussian is not None
        arguments, path = self._arguments(plan, chain), self._folder / f"{chain}.csv"
        output = cmdstan.run(self._executable, arguments, self._data, path, DIGITS)
        stats = {name: output.column(own) for name, own in answers.COLUMNS.items()}
        z = output.table[:, -len(plan.gaussian.mean) :]
        self._ends[chain], self._step_sizes[chain] = z[-1], float(stats["step_size"][-1])
        settings = answers.label("CmdStan", plan) | {
            "warmup": output.setting("num_warmup"),
            "thin": output.setting("thin"),
            "max_depth": output.setting("max_depth"),
        }
        return {POINT: plan.gaussian.colour(z)}, stats, settings
