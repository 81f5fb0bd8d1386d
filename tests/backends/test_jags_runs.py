"""JAGS as a backend: its extra, its seeds, the two studies and its export."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import harness
from harness.backends import declaration
from tests.jags_table import FRAME
from tests.support import BACKENDS, QUICK, ROOT, assert_mean, cli, rows

pytest.importorskip("pyjags")


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(declaration, "find_spec", lambda name: None)
    with pytest.raises(harness.InputError, match=r"pip install '\.\[jags\]'"):
        harness.fit("hmda_states", backend="jags")


def test_the_seed_alone_decides_the_draws():
    config = {"formula": "bit ~ x + (1 | g)", "family": "bernoulli"}
    sampler = {"chains": 3, "draws": 20, "warmup": 30, "thin": 3, "target_accept": 0.9}
    runs = [
        harness.compare(config, FRAME, backends="jags", sampler=sampler, seed=s, cores=c, **QUICK)
        for s, c in [(0, 1), (0, 2), (1, 2)]
    ]
    first, again, other = (run.posterior("jags").draws for run in runs)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    own = runs[0].result["backends"]["jags"]
    assert (own["warmup"], own["thin"], own["draws"], own["target_accept"]) == (30, 3, 20, None)
    assert own["parity"]["state"] == "not checked"


def test_the_first_studys_own_settings():
    sampler = {"chains": 1, "draws": 10_000, "thin": 5}
    run = harness.fit("hmda_states", backend="jags", sampler=sampler, **QUICK)
    own = run.result["backends"]["jags"]
    assert (own["status"], own["evaluations"], own["thin"]) == ("ok", 50_000, 5)
    reference = pd.read_csv(ROOT / "tests/reference/jags_posterior.csv", index_col="parameter")
    for label, row in reference.iterrows():
        assert_mean(rows(run).loc[label], row["mean"], row["mcse_mean"])


@pytest.mark.parametrize(
    "name",
    [
        "hmda_states",
        *(
            pytest.param(f"boston_{x}_2", marks=pytest.mark.slow)
            for x in ("lpm", "probit", "logit")
        ),
    ],
)
def test_it_agrees_with_the_other_four_on_the_studies(name):
    run = harness.compare(name, backends=["all", "jags"], **QUICK)
    run.assert_agree()
    assert run.result["comparison"]["compared"] == [*BACKENDS, "jags"]


def test_an_export_runs_without_the_harness_and_as_a_contender(tmp_path):
    assert cli("task=export", "backend=jags", "hydra.run.dir=.", cwd=tmp_path).returncode == 0
    contenders = {"mine": tmp_path / "model.bug"}
    harness.compare("hmda_states", backends="emcee", contenders=contenders, **QUICK).assert_agree()
    done = subprocess.run(
        [sys.executable, tmp_path / "run_jags.py"], capture_output=True, text=True
    )
    line = next(x for x in done.stdout.splitlines() if x.startswith("mu_delta "))
    assert float(line.split("[")[1].strip(" ]")) == pytest.approx(0.718, abs=0.02)
