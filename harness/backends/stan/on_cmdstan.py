"""Samples a Stan program with CmdStan, one process for each chain."""

import json
import tempfile
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import stanio

from harness.arrays import Array, Values
from harness.backends import nearby
from harness.backends.protocol import Batch, Densities, Plan, Probe, Program, nuts_batch
from harness.backends.stan import cmdstan, engines, toolchain
from harness.backends.stan.cmdstan import words
from harness.backends.stan.data import Data, to_json
from harness.errors import BackendError

# CmdStan's default of 8 digits would flatten a narrow posterior far from zero. Whitened draws
# are in posterior sds, so they need far fewer, and printing is much of what Stan spends.
DIGITS, WHITENED_DIGITS = 17, 9


def named_values(output: cmdstan.Output) -> dict[str, Array]:
    return {
        name: item.extract_reshape(output.table)
        for name, item in stanio.parse_header(output.header).items()
        if not name.endswith("__")
    }


class CmdStanRunner:
    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, self._gaussian = program, plan.gaussian
        # The run's seed alone, so that all of its programs simulate the same transformed data.
        self._data_seed = replace(plan, seed=plan.seed[:1]).chain_seed(0)
        self.versions = {"cmdstan": toolchain.activate(notify)}
        source = (plan.gaussian and program.whitened) or program.source
        self._executable, self.compiled = toolchain.executable(
            source, program.path, plan.gaussian is not None, notify
        )
        scratch = tempfile.TemporaryDirectory()
        weakref.finalize(self, scratch.cleanup)
        self._folder = Path(scratch.name)
        self._declared: dict[str, Any] = {"inputs": program.inputs}
        if program.path:
            self._declared = toolchain.declarations(program.path)
        self._inputs = Data(program, self._declared["inputs"], may_branch=True)

    def _write(self, name: str, text: str) -> Path:
        (path := self._folder / name).write_text(text)
        return path

    def log_density(self, probe: Probe) -> Densities | None:
        standard = self._gaussian and self._gaussian.standard()
        data = self._write("probe.json", self._inputs.text(standard))

        def evaluate(kind: str, content: dict[str, Any]) -> Array | None:
            points = self._write("points.json", to_json(content))
            arguments = ["log_prob", f"{kind}={points}", f"jacobian={int(not self.program.path)}"]
            arguments += ["random", f"seed={self._data_seed}"]
            try:
                output = self._folder / "density.csv"
                return cmdstan.run(self._executable, arguments, data, output, DIGITS).table
            except BackendError:
                return None

        if self.program.path:
            own = probe.only(dict.fromkeys(self._declared["parameters"]))
            rows = [evaluate("constrained_params", x) for x in own.each()] if own else []
            if own is None or all(row is None for row in rows):
                return None
            values = np.array([-np.inf if row is None else row[0, 0] for row in rows])
            return Densities(values, over=tuple(own.values))
        assert probe.points is not None
        table = evaluate("unconstrained_params", {"params_r": probe.points})
        if table is None:
            rows = [evaluate("unconstrained_params", {"params_r": p}) for p in probe.points]
            refused = np.full((1, 1 + probe.points.shape[1]), np.nan)
            table = np.concatenate([refused if row is None else row for row in rows])
        return Densities(table[:, 0], table[:, 1:])

    def sample(self, plan: Plan) -> Batch:
        self._data = self._write("data.json", self._inputs.text(plan.gaussian))
        self._ends: list[dict[str, Array] | None] = [None] * plan.chains
        if plan.gaussian and plan.starts and plan.starts.points is not None:
            self._ends = [{"z_": z} for z in plan.gaussian.whiten(plan.starts.points)]
        self._step_sizes: dict[int, float] = {}
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        with ThreadPoolExecutor(plan.cores) as pool:
            chains, settings = zip(
                *pool.map(lambda chain: self._chain(plan, chain), range(plan.chains)), strict=True
            )
        return nuts_batch(list(chains), settings[0])

    def _arguments(self, plan: Plan, chain: int, size: float | None) -> list[str]:
        metric = None
        warmup = 0 if size else plan.warmup
        adapt = words(engaged=int(warmup != 0), delta=plan.target_accept)
        if plan.gaussian:
            # Stan draws the step size towards ten times the first, and harder as gamma grows.
            size = size or plan.gaussian.step_size / (10 if warmup else 1)
            adapt += words(gamma=0.2)
        elif size and plan.warmup != 0:
            # CmdStan cannot read the whole of the file that it saved.
            saved = json.loads((self._folder / f"{chain}_metric.json").read_bytes())
            metric = self._write(
                f"metric_{chain}.json", to_json({"inv_metric": saved["inv_metric"]})
            )
        elif warmup != 0:
            adapt += words(save_metric=1)
        start, own = self._ends[chain], plan.chain_seed(chain)
        # Transformed data is drawn from the seed, and a chain from the seed and its id.
        number, seed = (own, self._data_seed) if self.program.path else (None, own)
        return [
            *words(
                id=number, init=start and self._write(f"{chain}.json", stanio.dump_stan_json(start))
            ),
            *("random", f"seed={seed}", "sample"),
            *words(num_samples=plan.draws * (plan.thin or 1), num_warmup=warmup, thin=plan.thin),
            *("adapt", *adapt, "algorithm=hmc", "engine=nuts", *words(max_depth=plan.max_depth)),
            *words(metric=plan.gaussian and "unit_e", metric_file=metric, stepsize=size),
        ]

    def _chain(self, plan: Plan, chain: int) -> tuple[dict[str, Array], dict[str, Any]]:
        output = cmdstan.run(
            self._executable,
            self._arguments(plan, chain, self._step_sizes.get(chain)),
            self._data,
            self._folder / f"{chain}.csv",
            WHITENED_DIGITS if plan.gaussian else DIGITS,
        )
        self._step_sizes[chain] = float(output.column("stepsize__")[-1])
        if plan.gaussian:
            z = output.table[:, -len(plan.gaussian.mean) :]
            self._ends[chain], values = {"z_": z[-1].copy()}, {"point__": plan.gaussian.colour(z)}
        else:
            values = named_values(output)
            self._ends[chain] = {name: x[-1] for name, x in values.items()}
        settings = {
            **engines.label("CmdStan", plan),
            "warmup": output.setting("num_warmup"),
            "thin": output.setting("thin"),
        }
        steps, diverging = output.column("n_leapfrog__"), output.column("divergent__")
        return values | {"diverging__": diverging, "steps__": steps}, settings


class CmdStanPort(CmdStanRunner):
    def parameters(self) -> list[str]:
        return list(self._declared["parameters"])

    def files(self) -> list[str]:
        return list(self._declared["included_files"])

    def nearby(self, plan: Plan) -> Values | None:
        """CmdStan cannot constrain a given point, so a chain takes very short steps instead."""
        end = self._ends[0]
        assert end is not None
        count = nearby.count(sum(end[name].size for name in self.parameters() if name in end))
        if not count:
            return None
        creeping = replace(plan, draws=count, thin=1, max_depth=1)
        arguments = self._arguments(creeping, 0, nearby.STEP)
        output = self._folder / "nearby.csv"
        return named_values(cmdstan.run(self._executable, arguments, self._data, output, DIGITS))
