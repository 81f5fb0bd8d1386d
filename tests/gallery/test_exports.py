"""Every export in the gallery has its model's density, in every library."""

from functools import cache

import numpy as np
import pytest

import harness.api
from harness import backends
from harness.analysis.joint import ties_rows
from harness.analysis.rows import reads_other_rows
from harness.backends.stan.data import to_json
from harness.backends.stan.on_stanli import build
from harness.model.recovery import is_whole, recover
from harness.prediction.replicates import pointwise
from harness.store.export import centring_of
from tests.exports import assert_is_the_model, parameters_at
from tests.support import BACKENDS, ROOT

pytestmark = pytest.mark.slow
NAMES = sorted(path.stem for path in (ROOT / "conf/model/gallery").glob("*.yaml"))


@cache
def prepared(name):
    job = harness.api.job(f"gallery/{name}", None, ["stan"], {}, {"sampler": "stock"})
    return job.plain, centring_of(job.plain), job.tuning.starts(3, np.random.default_rng(0))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", NAMES)
def test_an_export_is_the_model(name, backend):
    assert_is_the_model(backend, *prepared(name))


@pytest.mark.parametrize("name", NAMES)
def test_stans_draws_give_our_parameters_and_our_log_likelihood(name):
    model, centring, points = prepared(name)
    printer = backends.plain_printer("stan", model, centring)
    program, _ = build(printer.source, to_json(printer.inputs()))
    own = printer.own_draws(parameters_at(model, points))
    start = program.unconstrain(
        {printer.names[x]: own[printer.names[x]][0] for x in printer.whole.slices}
    )
    fit = program.sample(chains=1, warmup=0, samples=2, inits=start, max_depth=1, seed=1, refresh=0)
    ours = {spelt: name for name, spelt in printer.spelling.items()}
    draws = recover(model, {ours.get(x, x): fit[x].reshape(2, -1) for x in fit.variables})
    assert is_whole(model, draws)
    (first, *others) = model.likelihoods
    if not (others or ties_rows(first) or reads_other_rows(model)):
        np.testing.assert_allclose(fit["log_lik"], pointwise(model, draws), 1e-6, 1e-8)
