import numpy as np
import pandas as pd
import pytest

import harness
from harness.system import cache
from tests.support import COUNTS, QUICK, assert_mean, assert_sd, loaded, rows, shipped

MEANS = {"parameters": {"m": "normal(0, 1, by=g)"}, "likelihood": {"y": "normal(m[g], 1)"}}


def means(count, **settings):
    return harness.fit(
        MEANS, pd.DataFrame({"g": range(count), "y": 0}), backend="emcee", **QUICK, **settings
    )


@pytest.mark.xdist_group("hmda")
def test_new_numbers_compile_nothing(compared):
    compared("hmda_states")
    cmdstan = {"stan": {"engine": "cmdstan"}}
    loaded("hmda_states", None, cmdstan)
    config, counts = shipped("hmda_states"), pd.read_csv(COUNTS)
    config["prior"]["mean_scale"], config["parameters"]["mu_alpha"] = 7, "normal(-1, mean_scale)"
    assert not any(c.compiled for c in loaded(config, counts.assign(r=counts["r"] // 2)).live)
    # Counts this small bend both terms, and repeated rows collapse.
    few = pd.concat([counts.head(20).assign(r=[1, 2] * 10, n=5)] * 3)
    job = loaded(config, few, cmdstan)
    assert job.tuning.preconditioner.bend.powers.any()
    assert not job.live[0].compiled


def test_stan_with_no_parameter_outside_the_groups():
    run = harness.fit(MEANS, pd.DataFrame({"g": range(30), "y": 0}), backend="stan", **QUICK)
    assert run.exit_status == 0
    assert {"programs/model.stan", "programs/model_whitened.stan"} <= run.files.keys()
    for _, row in rows(run).iterrows():
        assert_sd(row, np.sqrt(0.5))


def test_emcee_in_a_hundred_dimensions():
    run = means(100)
    assert run.exit_status == 0
    for _, row in rows(run).iterrows():
        assert_sd(row, np.sqrt(0.5))
    stock = means(100, sampler={"name": "stock", "draws": 200, "warmup": 100})
    assert stock.result["backends"]["emcee"]["status"] == "unconverged"


@pytest.mark.parametrize("sampler", ["tuned", "stock"])
def test_emcees_errors_are_as_large_as_it_says(sampler):
    runs = [
        means(4, seed=seed, sampler={"name": sampler, "draws": 600, "warmup": 200})
        for seed in range(16)
    ]
    table = pd.concat(run.summary for run in runs)
    assert runs[0].draws().posterior.sizes["chain"] == 4
    assert (table["mean"] / table["mcse_mean"]).std() == pytest.approx(
        1, abs=3.5 / np.sqrt(2 * len(table))
    )


def test_stock_samplers_and_pymcs_own_nuts():
    config = {"parameters": {"p": "beta(1, 1)"}, "likelihood": {"r": "binomial(4, p)"}}
    frame = pd.DataFrame({"r": [1]})
    run = harness.compare(config, frame, sampler="stock", **QUICK)
    run.assert_agree()
    assert [item["warmup"] for item in run.result["backends"].values()] == [1000, 1000, 400, 1000]
    own = harness.compare(config, frame, backends={"pymc": {"sampler": "pymc"}}, **QUICK)
    assert own.result["backends"]["pymc"]["algorithm"].startswith("PyMC NUTS")
    for fit, name in [(own, "pymc"), *((run, name) for name in run.fitted)]:
        assert_mean(rows(fit, name).loc["p"], 1 / 3)


def test_a_damaged_or_unfinished_cache_entry_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("PPL_HARNESS_CACHE", str(tmp_path))

    def entry():
        return cache.built(
            "kind", "key", "file", lambda folder: (folder / "file").write_text("whole")
        )

    path, _ = entry()
    assert entry() == (path, False)
    path.write_text("wh")
    assert entry() == (path, True)
    (path.parent / "checksum").unlink()
    assert entry() == (path, True)
    assert path.read_text() == "whole"
