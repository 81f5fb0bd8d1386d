"""What the tuned and the stock runners share: a program's model, and `pm.sample`."""

import inspect
import json
import time
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import pymc as pm

from harness.arrays import Array, Values
from harness.backends.protocol import STATS, Batch, Plan, Program, given, metric_of, nuts_batch
from harness.errors import BackendError

VERSIONS = {name: version(name) for name in ("pymc", "pytensor", "nutpie", "numba")}
# nutpie's names for statistics, where they are not ArviZ's.
NUTPIE_NAMES = {"tree_depth": "depth", "lp": "logp", "acceptance_rate": "mean_tree_accept"}
_OWN_DEPTH = inspect.signature(pm.NUTS.__init__).parameters["max_treedepth"].default


def model_of(program: Program) -> pm.Model:
    entry = program.entry(program.module(), "model")
    model = entry if isinstance(entry, pm.Model) else entry(**program.arguments(entry))
    if not isinstance(model, pm.Model):
        raise BackendError(f"{entry.__name__}() must return the pm.Model that it builds.")
    return model


def thinned(values: Values, stats: Values, plan: Plan, settings: dict[str, Any]) -> Batch:
    """Neither sampler thins, so their draws, with axes (chain, step, ...), are thinned here."""
    thin = plan.thin or 1
    kept, rest = ({k: x[:, thin - 1 :: thin] for k, x in part.items()} for part in (values, stats))
    made, left = (next(iter(part.values())).shape[1] for part in (values, kept))
    return nuts_batch(kept, rest, settings | {"thin": made // left})


def sample(
    model: pm.Model, plan: Plan, sampler: str, starts: list[dict[str, Array]] | None
) -> Batch:
    started = time.perf_counter()
    trace = pm.sample(
        plan.draws * (plan.thin or 1),
        tune=plan.warmup,
        chains=plan.chains,
        cores=plan.cores,
        random_seed=plan.chain_seed(0),
        initvals=starts,
        init="adapt_diag" if starts else "auto",
        model=model,
        nuts_sampler=sampler,
        progressbar=False,
        compute_convergence_checks=False,
        **given(nuts=given(target_accept=plan.target_accept, max_treedepth=plan.max_depth) or None),
    )
    seconds, facts = time.perf_counter() - started, trace.posterior.attrs
    # The result of PyMC's own NUTS does not record its depth limit.
    name, names, depth = "PyMC", {}, plan.max_depth or _OWN_DEPTH
    if reported := trace.sample_stats.attrs.get("inference_library_settings"):
        name, names, depth = "nutpie", NUTPIE_NAMES, json.loads(reported)["settings"]["maxdepth"]
    settings = {
        "algorithm": f"{name} NUTS by pm.sample, {metric_of(plan)}",
        "warmup": int(facts["tuning_steps"]),
        "max_depth": depth,
    }
    values = {name: x.to_numpy() for name, x in trace.posterior.data_vars.items()}
    # Where discrete variables call for several samplers, a statistic has a column for each.
    found = {name: x.to_numpy() for name, x in trace.sample_stats.data_vars.items() if x.ndim == 2}
    stats = {name: found[own] for name in STATS if (own := names.get(name, name)) in found}
    batch = thinned(values, stats, plan, settings)
    return replace(batch, compile_seconds=seconds - float(facts["sampling_time"]))
