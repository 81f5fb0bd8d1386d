"""Samples a Stan program with stanli, which interprets it and runs its chains as threads."""

import contextlib
import io
import re
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import stanli

from harness.arrays import Array
from harness.backends.protocol import (
    LAYOUT_POINTS,
    POINT,
    Batch,
    Densities,
    Plan,
    Probe,
    Program,
    given,
    nuts_batch,
)
from harness.backends.stan import answers
from harness.backends.stan.blocks import bare, blocks_of, only
from harness.backends.stan.data import Data
from harness.errors import BackendError

ACCEPTANCE = 0.8
# A shorter warm-up has too few steps to spare for measuring the acceptance rate.
LEAST_WARMUP_TO_CORRECT = 45
# CmdStan would say the same, after a long installation.
_BAD_DATA = re.compile("MIR check: .* but must be|processing stage=data initialization")


def build(source: str, data: str) -> tuple[stanli.Model, list[str]]:
    """Return a model, and what stanli warns of."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            model = stanli.Model(stan_code=source, data=data)
        except RuntimeError as error:
            reason = str(error).strip().rstrip(".")
            if _BAD_DATA.search(reason):
                raise BackendError(f"Stan rejects the data: {reason}.") from None
            raise answers.Refusal(reason) from None
    return model, [str(item.message).partition(" Please report")[0] for item in caught]


def density(model: stanli.Model, point: Array) -> tuple[float, Array]:
    """Return the log density, with its Jacobian, and the gradient; NaN if Stan rejects a point."""
    try:
        value, gradient = model.log_prob_grad(point)
    except RuntimeError:
        return np.nan, np.full(len(point), np.nan)
    return value, gradient


class StanliRunner:
    compiled = False
    _jacobian: stanli.Model | None = None

    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, self._gaussian = program, plan.gaussian
        self.versions = {"stanli": stanli.__version__}
        self._source = (plan.gaussian and program.whitened) or program.source
        self._data = Data(program, self._declared_data(), may_branch=False)
        self._text = self._data.text(plan.gaussian)
        self._model, remarks = build(self._source, self._text)
        for remark in remarks:
            notify(remark)

    def _declared_data(self) -> Collection[str]:
        return self.program.inputs

    def log_density(self, probe: Probe) -> Densities | None:
        model = self._model
        if self._gaussian:
            model, _ = build(self._source, self._data.text(self._gaussian.standard()))
        elif not self._is_laid_out(probe):
            return self._at_values(probe, self.program.names.values())
        return Densities.of(lambda point: density(model, point), probe)

    def _is_laid_out(self, probe: Probe) -> bool:
        assert probe.points is not None
        points = probe.points[:LAYOUT_POINTS]
        try:
            own = np.array([self._unconstrain(x) for x in probe.each()[:LAYOUT_POINTS]])
        except ValueError:
            return False
        return own.shape == points.shape and np.allclose(own, points, 1e-7, 1e-7)

    def _bare_model(self) -> stanli.Model:
        """stanli's densities always have the Jacobian. With no model block, that is all."""
        titles = ("functions", "data", "transformed data", "parameters")
        return build(only(blocks_of(bare(self._source)), *titles), self._text)[0]

    def _at_values(self, probe: Probe, names: Collection[str]) -> Densities | None:
        jacobian = self._jacobian or self._bare_model()

        def evaluate(values: dict[str, Array]) -> float:
            try:
                point = self._unconstrain(values)
            except ValueError:
                return np.nan
            return density(self._model, point)[0] - density(jacobian, point)[0]

        own = probe.only(dict.fromkeys(names))
        found = np.array([evaluate(values) for values in own.each()] if own else [])
        if own is None or np.isnan(found).all():
            return None
        return Densities(np.where(np.isnan(found), -np.inf, found), over=tuple(own.values))

    def sample(self, plan: Plan) -> Batch:
        # stanli builds the data into the model, and retuning changes them.
        if (text := self._data.text(plan.gaussian)) != self._text:
            self._model, self._text = build(self._source, text)[0], text
        settings: dict[str, Any] = {"adapt_engaged": plan.warmup != 0}
        earlier = 0
        if plan.gaussian:
            assert plan.starts is not None
            assert plan.starts.points is not None
            settings |= {
                "metric": "unit_e",
                "inits": plan.gaussian.whiten(plan.starts.points),
                # Stan draws the step size towards ten times the first.
                "step_size": plan.gaussian.step_size / (10 if plan.warmup else 1),
            }
            is_capped = plan.max_depth and plan.target_accept is None
            if is_capped and (plan.warmup or 0) >= LEAST_WARMUP_TO_CORRECT:
                settings, earlier = self._warm_up(plan, settings)
                plan = replace(plan, warmup=0)
        self._fit, reported = self._run(plan, **settings)
        self._scales = np.square(self._fit.step_size)[:, None] * (
            np.ones(self._model.n_unconstrained)
            if plan.gaussian
            else np.array(self._fit.inv_metric)
        )
        return self._batch(plan, reported | {"warmup": reported["warmup"] + earlier})

    def _warm_up(self, plan: Plan, settings: dict[str, Any]) -> tuple[dict[str, Any], int]:
        """Return the settings to sample with, and the iterations that it took to find them.

        A short adaptation ends on too small a step, and stanli has no `gamma` to damp that. Where
        the depth is capped, trajectories then fall short. So the last third of the warm-up measures
        the acceptance rate, and the step is corrected by its law for a Gaussian.
        """
        assert plan.warmup is not None
        measured = plan.warmup // 3
        trial = replace(
            plan, warmup=plan.warmup - measured, draws=measured, thin=1, seed=(*plan.seed, 0, 1)
        )
        fit, reported = self._run(trial, **settings)
        rate = float(np.clip(fit["accept_stat__"].mean(), 0.5, 0.95))
        # The rate is 2 Phi(-c step^2), for some c.
        ratio = NormalDist().inv_cdf(ACCEPTANCE / 2) / NormalDist().inv_cdf(rate / 2)
        size = float(np.median(fit.step_size) * np.sqrt(ratio))
        fixed = {"inits": self._ends(fit), "step_size": size, "adapt_engaged": False}
        return settings | fixed, reported["warmup"] + fit.n_draws

    def resume(self, plan: Plan) -> Batch:
        self._fit, reported = self._go_on(plan, 1.0)
        return self._batch(plan, reported)

    def _go_on(self, plan: Plan, stride: float) -> tuple[stanli.Fit, dict[str, int]]:
        # stanli takes one step size for all chains, so each one's own is folded into its metric.
        return self._run(
            replace(plan, warmup=0),
            inits=self._ends(self._fit)[: plan.chains],
            inv_metric=self._scales[: plan.chains],
            step_size=stride,
            adapt_engaged=False,
        )

    def _ends(self, fit: stanli.Fit) -> Array:
        if self._gaussian:
            return np.array(fit.draws()[:, -1])
        names = {name.partition("[")[0] for name in self._model.constrained_names}
        last = {name: fit.draws(name)[:, -1] for name in names}
        return np.array([self._unconstrain(values) for values in Probe(None, last).each()])

    def _unconstrain(self, values: dict[str, Array]) -> Array:
        return np.asarray(self._model.unconstrain(values))

    def _run(self, plan: Plan, **settings: Any) -> tuple[stanli.Fit, dict[str, int]]:
        """Return a fit, and the warm-up, thinning and depth limit that it shows."""
        iterations = plan.draws * (plan.thin or 1)
        settings |= given(
            warmup=plan.warmup, thin=plan.thin, delta=plan.target_accept, max_depth=plan.max_depth
        )
        try:
            with contextlib.redirect_stdout(io.StringIO()) as progress:
                fit = self._model.sample(
                    chains=plan.chains,
                    parallel_chains=min(plan.cores, plan.chains),
                    seed=plan.chain_seed(0),
                    samples=iterations,
                    refresh=2**30,
                    **settings,
                )
        except RuntimeError as error:
            raise BackendError(f"Stan stopped:\n{error}") from None
        total = int(re.findall(r"Iteration: +\d+ / (\d+)", progress.getvalue())[0])
        reported = {"warmup": total - iterations, "thin": iterations // fit.n_draws}
        return fit, reported | {"max_depth": fit.max_depth}

    def _batch(self, plan: Plan, reported: dict[str, int]) -> Batch:
        fit = self._fit
        values = (
            {POINT: plan.gaussian.colour(fit.draws())}
            if plan.gaussian
            else {name: fit.draws(name) for name in fit.variables}
        )
        stats = {name: fit[own].reshape(fit.n_chains, -1) for name, own in answers.COLUMNS.items()}
        return nuts_batch(values, stats, answers.label("stanli", plan) | reported)
