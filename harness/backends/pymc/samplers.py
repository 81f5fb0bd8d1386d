"""nutpie and PyMC's own NUTS. Each returns its chains, and where they ended."""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import nutpie
import pyarrow
import pymc as pm

from harness.arrays import Array
from harness.backends.protocol import Plan, given

type Chain = dict[str, Array]
# A function from a seed to a point, or None for the library's own start.
type Start = Callable[[int], Array] | None


def _column(table: Any, name: str, last: int) -> Array:
    column = pyarrow.array(table.column(name))[-last:]
    flat = column.flatten() if hasattr(column, "flatten") else column
    return np.asarray(flat.to_numpy(zero_copy_only=False)).reshape(last, -1)


def with_nutpie(code: Any, plan: Plan, warmup: int, starts: list[Start]) -> list[Chain]:
    draws = plan.draws * (plan.thin or 1)

    # nutpie cannot tell its chains' starts apart, so each chain is a call of its own.
    def run(chain: int) -> Chain:
        trace = nutpie.sample(
            dataclasses.replace(code, **given(initial_point_func=starts[chain])),
            draws=draws,
            tune=max(warmup, 1),
            chains=1,
            cores=1,
            seed=plan.chain_seed(chain),
            progress_bar=False,
            return_raw_trace=True,
            **given(target_accept=plan.target_accept, maxdepth=plan.max_depth),
        )
        (table,), (stats,) = trace.get_arrow_trace()
        values = {
            name: _column(table, name, draws).reshape(draws, *shape)
            for name, shape in code.shapes.items()
        }
        return values | {
            "diverging__": _column(stats, "diverging", draws)[:, 0],
            "steps__": _column(stats, "n_steps", draws)[:, 0],
        }

    with ThreadPoolExecutor(plan.cores) as pool:
        return list(pool.map(run, range(plan.chains)))


def with_own_nuts(
    model: pm.Model, plan: Plan, warmup: int, starts: list[Chain] | None
) -> list[Chain]:
    trace = pm.sample(
        plan.draws * (plan.thin or 1),
        tune=warmup,
        chains=plan.chains,
        cores=plan.cores,
        random_seed=[plan.chain_seed(chain) for chain in range(plan.chains)],
        initvals=starts,
        init="adapt_diag" if starts else "auto",
        model=model,
        nuts_sampler="pymc",
        nuts=given(target_accept=plan.target_accept, max_treedepth=plan.max_depth),
        progressbar=False,
        compute_convergence_checks=False,
    )
    values = {name: x.to_numpy() for name, x in trace.posterior.data_vars.items()}
    values |= {
        "diverging__": trace.sample_stats["diverging"].to_numpy(),
        "steps__": trace.sample_stats["n_steps"].to_numpy(),
    }
    return [{name: x[chain] for name, x in values.items()} for chain in range(plan.chains)]
