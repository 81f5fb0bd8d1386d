"""Samples a Stan program with cmdstanpy's `CmdStanModel.sample`."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from cmdstanpy import CmdStanModel

from harness.arrays import Array, Values
from harness.backends import nearby
from harness.backends.protocol import Batch, Notify, Plan, Probe, Program, nuts_batch
from harness.backends.stan import answers, cmdstan
from harness.backends.stan.on_cmdstan import DIGITS, Compiled


class StockRunner(Compiled):
    def __init__(self, program: Program, plan: Plan, notify: Notify) -> None:
        super().__init__(program, plan, notify)
        self._model = CmdStanModel(exe_file=self._executable)
        self._data = self._write("data.json", self._inputs.text())

    def sample(self, plan: Plan) -> Batch:
        adapts = plan.warmup != 0
        batch, self._metrics = self._run(
            plan,
            iter_warmup=plan.warmup,
            adapt_engaged=adapts,
            adapt_delta=plan.target_accept if adapts else None,
        )
        self._step_sizes: list[float] = batch.stats["step_size"][:, 0, -1].tolist()
        return self._noted(batch)

    def resume(self, plan: Plan) -> Batch:
        return self._noted(self._go_on(plan, self._step_sizes))

    def _noted(self, batch: Batch) -> Batch:
        assert isinstance(batch.draws, dict)
        self._ends = Probe(None, {k: x[:, 0, -1].copy() for k, x in batch.draws.items()}).each()
        return batch

    def _go_on(self, plan: Plan, step_sizes: list[float]) -> Batch:
        return self._run(
            plan,
            iter_warmup=0,
            adapt_engaged=False,
            inits=self._ends[: plan.chains],
            inv_metric=self._metrics[: plan.chains] or None,
            step_size=step_sizes,
        )[0]

    def _run(self, plan: Plan, **settings: Any) -> tuple[Batch, list[Array]]:
        """Return the draws, and each chain's metric if it adapted one."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            try:
                fit = self._model.sample(
                    self._data,
                    chains=plan.chains,
                    parallel_chains=min(plan.cores, plan.chains),
                    # Transformed data is drawn from the seed, and a chain from the seed and its id.
                    seed=self._data_seed,
                    chain_ids=1 + plan.chain_seed(0) // 2,
                    iter_sampling=plan.draws * (plan.thin or 1),
                    thin=plan.thin,
                    max_treedepth=plan.max_depth,
                    sig_figs=DIGITS,
                    output_dir=folder,
                    show_progress=False,
                    force_one_process_per_chain=True,
                    **settings,
                )
            except RuntimeError as error:
                raise cmdstan.stopped(_failed_console(Path(folder)) or str(error)) from None
            values = {
                name: x.reshape(fit.chains, fit.num_draws_sampling, *x.shape[1:])
                for name, x in fit.stan_variables().items()
            }
            found, config = fit.method_variables(), fit.config.method_config
            metrics = list(fit.inv_metric) if settings["adapt_engaged"] else []
        reported = {"warmup": config.num_warmup, "thin": fit.thin, "max_depth": config.max_depth}
        stats = {name: found[own].T for name, own in answers.COLUMNS.items()}
        return nuts_batch(values, stats, answers.label("CmdStan", plan) | reported), metrics


def _failed_console(folder: Path) -> str | None:
    """cmdstanpy's own message ends in a list of files, and may leave out the cause."""
    consoles = (path.read_text(errors="replace") for path in sorted(folder.glob("*stdout*")))
    return next((text for text in consoles if "Elapsed Time" not in text), None)


class CmdStanPort(StockRunner):
    def parameters(self) -> list[str]:
        return list(self._declared["parameters"])

    def files(self) -> list[str]:
        return list(self._declared["included_files"])

    def nearby(self, plan: Plan) -> Values | None:
        """CmdStan cannot constrain a given point, so a chain takes very short steps instead."""
        end = self._ends[0]
        count = nearby.count(sum(end[name].size for name in self.parameters() if name in end))
        if not count:
            return None
        batch = self._go_on(
            replace(plan, chains=1, draws=count, thin=1, max_depth=1), [nearby.STEP]
        )
        assert isinstance(batch.draws, dict)
        return {name: x[0, 0] for name, x in batch.draws.items()}
