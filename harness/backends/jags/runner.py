"""Samples a BUGS program with JAGS, which keeps each chain in a process between requests."""

import math
import multiprocessing
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pyjags

from harness.arrays import Array
from harness.backends.protocol import Batch, Loader, Plan, Probe, Program, Runner
from harness.errors import BackendError, explain

# pyjags' own default.
WARMUP = 1000
# The modules that come with JAGS, and what calls for each.
_MODULES = {"mix": r"\b(dnormmix|dbetabin)\s*\(", "msm": r"\b(dmstate|mexp)\s*\("}
# In a child process, the models of its chains.
_models: dict[int, Any] = {}


class JagsRunner:
    compiled = False

    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, self.versions = program, {"jags": ".".join(map(str, pyjags.version()))}
        self._data = dict(program.inputs)
        self._monitored = list(program.names.values())
        self._children: list[ProcessPoolExecutor] = []

    def log_density(self, probe: Probe) -> None:
        """JAGS has none to offer."""

    def _start(self, plan: Plan, chain: int) -> dict[str, Any]:
        return plan.starts.each()[chain] if plan.starts else {}

    def sample(self, plan: Plan) -> Batch:
        for child in self._children:
            child.shutdown()
        # Threads will not do: the glm module has one workspace for the whole process.
        context = multiprocessing.get_context("fork")
        self._children = [
            ProcessPoolExecutor(1, context) for _ in range(min(plan.cores, plan.chains))
        ]
        program = replace(self.program, inputs=self._data)
        self._settings = self._each(plan, _warm_up, lambda i: (program, self._start(plan, i)))[0]
        return self.resume(plan)

    def resume(self, plan: Plan) -> Batch:
        chains, sweeps = zip(*self._each(plan, _draw, lambda i: (self._monitored,)), strict=True)
        draws = {name: np.stack([chain[name] for chain in chains])[:, None] for name in chains[0]}
        thin = sweeps[0] // next(iter(draws.values())).shape[2]
        return Batch(draws, self._settings | {"thin": thin}, sum(sweeps))

    def _each(
        self, plan: Plan, action: Callable[..., Any], arguments: Callable[[int], tuple[Any, ...]]
    ) -> list[Any]:
        futures = [
            self._children[i % len(self._children)].submit(action, plan, i, *arguments(i))
            for i in range(plan.chains)
        ]
        try:
            return [future.result() for future in futures]
        except Exception as error:
            for future in futures:
                future.cancel()
            raise BackendError(explain(error)) from None


def compiled(source: str, data: Mapping[str, Any], start: Mapping[str, Any], seed: int) -> Any:
    extras = [module for module, words in _MODULES.items() if re.search(words, source)]
    # The last has the first choice of nodes. It updates a linear predictor's coefficients together.
    for module in ("basemod", "bugs", *extras, "glm"):
        pyjags.load_module(module)
    init = {**start, ".RNG.name": "base::Mersenne-Twister", ".RNG.seed": seed}
    try:
        return pyjags.Model(source, data, init, chains=1, adapt=0, progress_bar=False)
    except pyjags.console.JagsError as error:
        raise refusal(error) from None


def refusal(error: Exception) -> BackendError:
    return BackendError(f"JAGS says: {' '.join(str(error).split())}")


def _warm_up(plan: Plan, chain: int, program: Program, start: Mapping[str, Any]) -> dict[str, Any]:
    seed = plan.chain_seed(chain)
    try:
        model = compiled(program.source, program.inputs, start, seed)
    except BackendError:
        if plan.mode is None:
            raise
        # Far out, JAGS rounds a probability to 0 or 1, and finds the data impossible.
        model = compiled(program.source, program.inputs, plan.mode.each()[0], seed)
    _models[chain] = model
    # `adapt` would skip the burn-in of a model whose samplers have nothing to adapt.
    if warmup := WARMUP if plan.warmup is None else plan.warmup:
        _advance(model.update, warmup)
    model.console.adaptOff()
    samplers = ", ".join(sorted({sampler[0] for sampler in model.samplers})) or "from the prior"
    return {"algorithm": f"Gibbs ({samplers})", "warmup": model.iteration}


def _draw(plan: Plan, chain: int, names: list[str]) -> tuple[dict[str, Array], int]:
    model, thin = _models[chain], plan.thin or 1
    before = model.iteration
    found = _advance(model.sample, plan.draws * thin, names, thin)
    values = {}
    for name in names:
        x = np.moveaxis(np.ma.filled(found[name], np.nan)[..., 0], -1, 0)
        # In JAGS, a scalar is an array of one.
        values[name] = x.reshape(len(x)) if math.prod(x.shape[1:]) == 1 else x
    return values, model.iteration - before


def _advance(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return method(*arguments)
    except pyjags.console.JagsError as error:
        raise refusal(error) from None


RUNNER: Loader[Runner] = JagsRunner
