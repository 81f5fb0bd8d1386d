"""Samples a Stan program through cmdstanpy."""

import io
import json
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import pandas as pd
import stanio

from harness.arrays import Array
from harness.backends.protocol import Batch, Densities, Plan, Probe, Program, given, nuts_batch
from harness.backends.stan import toolchain
from harness.errors import BackendError

# CmdStan factors a dense metric at every iteration, which costs more than it saves above this.
MAX_DENSE = 400
# CmdStan's default of 8 digits would flatten a narrow posterior far from zero.
DIGITS = 17


class StanRunner:
    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, version = program, toolchain.activate(notify)
        self.versions = {"cmdstan": version}
        self._executable, self.compiled = toolchain.executable(
            program.source, program.path, plan.gaussian is not None, notify
        )
        self._model = cmdstanpy.CmdStanModel(exe_file=self._executable)
        scratch = tempfile.TemporaryDirectory()
        weakref.finalize(self, scratch.cleanup)
        self._folder = Path(scratch.name)
        self._data = self._folder / "data.json"
        self._declared: dict[str, Any] = {"inputs": program.inputs}
        if program.path:
            options = {"include-paths": [str(program.path.parent)]}
            self._declared = cmdstanpy.compilation.src_info(str(program.path), options)
        missing = self._declared["inputs"].keys() - program.inputs.keys()
        if missing:
            raise BackendError(
                f"the program needs {', '.join(sorted(missing))}, which the data lacks. Supply it "
                f"under the contender's `data`, from: {', '.join(program.inputs)}."
            )
        inputs = {name: program.inputs[name] for name in self._declared["inputs"]}
        self._data.write_text(json.dumps(inputs, default=lambda array: array.tolist()))

    def _evaluate(self, argument: str, content: Any, jacobian: bool) -> Array | None:
        # cmdstanpy's log_prob takes neither unconstrained points nor several at once.
        source, output = self._folder / "points.json", self._folder / "density.csv"
        source.write_text(json.dumps(content, default=lambda array: array.tolist()))
        command = [
            str(self._executable),
            "log_prob",
            f"{argument}={source}",
            f"jacobian={int(jacobian)}",
        ]
        command += ["data", f"file={self._data}", "output", f"file={output}", f"sig_figs={DIGITS}"]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            return None
        return np.asarray(pd.read_csv(output, comment="#"), dtype=float)

    def log_density(self, probe: Probe) -> Densities | None:
        if self.program.path:
            own = probe.only(dict.fromkeys(self._declared["parameters"]))
            rows = (
                [self._evaluate("constrained_params", x, False) for x in own.each()] if own else []
            )
            if own is None or all(row is None for row in rows):
                return None
            values = np.array([-np.inf if row is None else row[0, 0] for row in rows])
            return Densities(values, over=tuple(own.values))
        assert probe.points is not None
        table = self._evaluate("unconstrained_params", {"params_r": probe.points}, True)
        if table is None:
            rows = [
                self._evaluate("unconstrained_params", {"params_r": p}, True) for p in probe.points
            ]
            refused = np.full((1, 1 + probe.points.shape[1]), np.nan)
            table = np.concatenate([refused if row is None else row for row in rows])
        return Densities(table[:, 0], table[:, 1:])

    def sample(self, plan: Plan) -> Batch:
        options = given(iter_warmup=plan.warmup, adapt_delta=plan.target_accept)
        if plan.gaussian and plan.starts:
            if len(plan.gaussian.mean) <= MAX_DENSE:
                factor = plan.gaussian.factor()
                options |= {"metric": "dense_e", "inv_metric": factor @ factor.T}
            else:
                options |= {"metric": "diag_e", "inv_metric": plan.gaussian.variances()}
            options["inits"] = plan.starts.each()
            if plan.warmup:
                # Any other split of the warm-up makes CmdStan discard the metric.
                options |= {
                    "adapt_init_phase": 0,
                    "adapt_metric_window": 0,
                    "adapt_step_size": plan.warmup,
                }
        if plan.warmup == 0:
            options |= {"adapt_engaged": False, "adapt_delta": None}
        return self._run(plan, options)

    def resume(self, plan: Plan) -> Batch:
        return self._run(
            plan, {"iter_warmup": 0, "adapt_engaged": False, "inits": self._ends, **self._adapted}
        )

    def _run(self, plan: Plan, options: dict[str, Any]) -> Batch:
        with tempfile.TemporaryDirectory(dir=self._folder) as output:
            try:
                fit = self._model.sample(
                    data=self._data,
                    chains=plan.chains,
                    parallel_chains=min(plan.cores, plan.chains),
                    seed=[plan.chain_seed(chain) for chain in range(plan.chains)],
                    iter_sampling=plan.draws * (plan.thin or 1),
                    thin=plan.thin,
                    max_treedepth=plan.max_depth,
                    output_dir=output,
                    sig_figs=DIGITS,
                    show_progress=False,
                    force_one_process_per_chain=True,
                    **options,
                )
            except RuntimeError as error:
                console = [path.read_text() for path in Path(output).glob("*.txt")]
                reason = (console[0] if console else str(error)).strip().splitlines()[-6:]
                raise BackendError(
                    "\n".join(["Stan stopped:", *filter(str.strip, reason)])
                ) from None
            chains = [_read(Path(name)) for name in fit.csv_files]
            if "step_size" not in options:
                self._adapted = {
                    "metric": options.get("metric", "diag_e"),
                    "inv_metric": (
                        options.get("inv_metric")
                        if fit.inv_metric is None or plan.gaussian
                        else list(fit.inv_metric)
                    ),
                    "step_size": [float(chain["stepsize__"][-1]) for chain in chains],
                }
        self._ends = [
            {name: x[-1] for name, x in chain.items() if not name.endswith("__")}
            for chain in chains
        ]
        metric = "dense" if options.get("metric") == "dense_e" else "diagonal"
        settings = {
            "algorithm": f"NUTS, {'Laplace' if plan.gaussian else 'adapted'} {metric} metric",
            "warmup": fit.config.method_config.num_warmup,
            "thin": fit.thin,
        }
        return nuts_batch(
            [{k: x for k, x in chain.items() if k != "stepsize__"} for chain in chains], settings
        )


def _read(path: Path) -> dict[str, Array]:
    """Read one chain. Arrow parses the numbers several times as fast as cmdstanpy does."""
    from pyarrow import csv

    lines = [line for line in path.read_bytes().splitlines() if not line.startswith(b"#")]
    header = lines[0].decode()
    floats = csv.ConvertOptions(
        column_types=dict.fromkeys(header.split(","), "float64"), null_values=[]
    )
    whole = csv.ReadOptions(use_threads=False, block_size=2**30)
    table = csv.read_csv(io.BytesIO(b"\n".join(lines)), whole, convert_options=floats)
    draws = np.asarray(table.combine_chunks().to_batches()[0].to_tensor())
    values = {
        name: item.extract_reshape(draws) for name, item in stanio.parse_header(header).items()
    }
    kept = {
        name: value
        for name, value in values.items()
        if name == "stepsize__" or not name.endswith("__")
    }
    return kept | {"diverging__": values["divergent__"], "steps__": values["n_leapfrog__"]}


RUNNER = StanRunner
