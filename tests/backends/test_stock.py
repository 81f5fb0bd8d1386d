"""Stock runs and users' programs go through each library's public interface."""

import json
import os
import tempfile
from dataclasses import replace

import numpy as np
import pytest

import harness
from harness import api
from harness.backends import pool
from harness.errors import BackendError
from harness.model.evaluate import log_posterior
from tests.backends.test_stan_engines import FRAME, MODEL
from tests.fitting import test_by_hand as groups
from tests.support import QUICK, assert_stats_are_those_of_nuts, loaded

# Python runs this as each worker starts. It notes the calls of one function, and lets them through.
SPY = """
import functools, json, pkgutil, sys

if "harness.backends.worker" in sys.orig_argv:
    owner = pkgutil.resolve_name({owner!r})
    original = getattr(owner, {name!r})

    @functools.wraps(original)
    def noted(*arguments, **keywords):
        with open({log!r}, "a") as log:
            print(json.dumps([sys.orig_argv[-1], keywords.get("nuts_sampler")]), file=log)
        return original(*arguments, **keywords)

    setattr(owner, {name!r}, noted)
"""
CASES = {
    "cmdstan": ("stan", {"engine": "cmdstan"}, "cmdstanpy:CmdStanModel.sample", "CmdStan NUTS"),
    "stanli": ("stan", {"engine": "stanli"}, "stanli:Model.sample", "stanli NUTS"),
    "numpyro": ("numpyro", {}, "numpyro:infer.MCMC.run", "NumPyro MCMC(NUTS)"),
    "nutpie": ("pymc", {"sampler": "nutpie"}, "pymc.sample", "nutpie NUTS by pm.sample"),
    "pymc": ("pymc", {"sampler": "pymc"}, "pymc.sample", "PyMC NUTS by pm.sample"),
    "emcee": ("emcee", {}, "emcee:EnsembleSampler.sample", "EnsembleSampler, stretch move"),
}
SAMPLER = {"name": "stock", "warmup": 321, "draws": 123, "chains": 3, "thin": 2, "max_depth": 3}
# PyMC's program writes the transform of a truncated parameter out.
BOUNDED = {
    "parameters": {"m": "normal(0, 3, lower=-1, upper=4)", "a": "normal(m, 1, by=g)"},
    "likelihood": {"y": "normal(a[g], 1)"},
}


@pytest.fixture
def spy(monkeypatch, tmp_path):
    def start(entry):
        owner, _, name = entry.rpartition(".")
        (log := tmp_path / "calls").touch()
        (tmp_path / "sitecustomize.py").write_text(SPY.format(owner=owner, name=name, log=str(log)))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        pool.stop_all()
        return lambda: {tuple(json.loads(line)) for line in log.read_text().splitlines()}

    yield start
    pool.stop_all()


@pytest.mark.parametrize("case", CASES)
def test_a_stock_run_calls_the_library_and_reads_its_settings_back(
    case, spy, monkeypatch, tmp_path
):
    backend, options, entry, label = CASES[case]
    if backend == "numpyro":
        # It calls `MCMC` to compile it.
        monkeypatch.setenv("PPL_HARNESS_CACHE", str(tmp_path / "cache"))
    (scratch := tmp_path / "a=1,b (2)").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    calls = spy(entry)
    # Other tests have compiled this model.
    config = MODEL if case == "cmdstan" else BOUNDED
    job = api.job(config, FRAME, {backend: options}, {}, QUICK | {"sampler": SAMPLER, "cores": 2})
    run = job.run()
    record = run.result["backends"][backend]
    assert calls() == {("runner", options.get("sampler"))}, record["error"]
    assert record["parity"]["state"] == "passed"
    assert record["algorithm"].startswith(label)
    found = [record.get(key) for key in ("warmup", "chains", "draws", "thin", "max_depth")]
    if backend == "emcee":
        assert found == [321, 3, 32 * 7, 40, None]
        assert record["algorithm"].endswith("32 walkers, thinned by 40")
        return
    assert found == [321, 3, 123, 2, 3]
    assert record["algorithm"].endswith("depth limit 3, thinned by 2")
    assert record["seconds"]["sample"] > 0
    run.save(tmp_path / "run")
    assert_stats_are_those_of_nuts(harness.load(tmp_path / "run").draws(), depth=3)

    (contender,), model = job.live, job.tuning.model
    first = run.posterior(backend).draws
    contender.restart(stream=0)
    contender.plan = replace(contender.plan, cores=1)
    loading = contender.seconds["compile"]
    contender.grow(123)
    # `pm.sample` compiles in every call, which is not sampling.
    assert (contender.seconds["compile"] > loading) == (backend == "pymc")
    assert np.array_equal(contender.posterior.draws, first)
    contender.grow(200)
    assert contender.posterior.stats["energy"].shape == (3, 1, 200)
    assert len(np.unique(contender.posterior.draws[0])) > 300

    # Points that are not the library's own get the density at the values, with no Jacobian.
    points = np.random.default_rng(0).normal(size=(4, model.dimension))
    probe = contender.probe(points)
    assert contender.request("log_density", probe)[0].gradient is not None
    for other in (points[:, ::-1], points[:, 1:]):
        at_values = contender.request("log_density", replace(probe, points=other))[0]
        assert at_values.over
        assert np.ptp(at_values.log_density - log_posterior(model, points, jacobian=False)) < 1e-8


@pytest.mark.parametrize("case", ["cmdstan", "numpyro", "nutpie", "emcee"])
def test_a_port_calls_the_library_even_in_a_tuned_run(case, spy):
    backend, options, entry, label = CASES[case]
    calls = spy(entry)
    settings = {"contenders": {"mine": groups.port(backend)}, "sampler": {"warmup": 20}}
    port = api.job(groups.SPEC, groups.FRAME, {backend: options}, {}, settings).live[-1]
    port.start()
    port.load()
    if backend != "pymc":  # It has rehearsed.
        port.grow(20)
        assert port.record()["algorithm"].startswith(label)
    assert calls() == {("port", options.get("sampler"))}


def test_the_time_limit_counts_only_the_sampling_in_pm_sample():
    settings = {"sampler": {"name": "stock", "warmup": 20, "chains": 1}, "time_limit": 0.7}
    (contender,) = loaded(BOUNDED, FRAME, ["pymc"], **settings).live
    contender.grow(20)
    assert contender.posterior.count == 20
    with pytest.raises(BackendError, match="time limit"):
        contender.grow(200_000)
