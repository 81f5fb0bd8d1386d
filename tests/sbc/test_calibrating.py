import json
from xml.etree import ElementTree

import pandas as pd
import pytest
import yaml

import harness
from harness.calibration import study
from harness.fitting.contender import Live
from tests.sbc import programs
from tests.support import cli

SMALL = {"simulations": 20, "sampler": {"chains": 2, "warmup": 100}}


def test_a_dropped_jacobian_a_doubled_prior_scale_and_an_ignored_row_each_fail(tmp_path):
    # Each fault moves a posterior by about two sds here, so that 20 simulations show it.
    spec = {
        "parameters": {"a": "lognormal(0, 2)", "b": "gamma(16, 1)", "c": "normal(0, 1)"},
        "likelihood": {"y": "normal(c * x, 1)"},
    }
    source = """
    data { int N; vector[N] x; vector[N] y; }
    parameters { real log_a; real<lower=0> b; real c; }
    transformed parameters { real a = exp(log_a); }
    model {
      a ~ lognormal(0, 2); target += log_a; b ~ gamma(16, 1); c ~ normal(0, 1);
      for (n in 1:N) y[n] ~ normal(c * x[n], 1);
    }"""
    faults = {"jacobian": ("target += log_a;", ""), "prior": ("16, 1)", "16, 0.5)")}
    faults |= {"row": ("1:N", "2:N"), "right": ("", ""), "broken": ("~ gamma", "~ gama")}
    contenders = {}
    for name, change in faults.items():
        contenders |= programs.written(tmp_path, name, source.replace(*change))
    table = pd.DataFrame({"x": [30, 1, -1], "y": [0.5, 1, 2]})
    result = harness.calibrate(
        spec, table, backends=[], contenders=contenders, output=tmp_path / "out", **SMALL
    )
    failed = result.tests.query("not passed")
    assert set(zip(failed["backend"], failed["quantity"], strict=True)) == {
        ("jacobian", "a"),
        ("prior", "b"),
        ("row", "log likelihood"),
    }
    assert (result.verdict, result.exit_status) == ("miscalibrated", 3)
    cases = ElementTree.parse(tmp_path / "out/junit.xml").iter("testcase")
    assert {x.get("name"): x[0].tag for x in cases if len(x)} == {
        **{f"{name}: ranks": "failure" for name in ("jacobian", "prior", "row")},
        "broken: fits": "error",
        "broken: ranks": "skipped",
    }
    assert (tmp_path / "out/calibration.html").read_text().count("<svg") == 16
    with pytest.raises(AssertionError, match="row is miscalibrated in log likelihood"):
        result.assert_calibrated()


def test_an_interrupted_study_and_a_sweep_in_parts_give_the_same_ranks(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    programs.TABLE.to_csv(tmp_path / "d.csv", index=False)
    spec = {"parameters": {"m": "normal(0, 1)"}, "likelihood": {"y": "normal(m * x, 0.3)"}}
    (path := tmp_path / "model/mine.yaml").write_text(yaml.safe_dump(spec | {"data": "d.csv"}))
    fitted, simulate = [], study.simulate

    def watched(model, seed, number):
        fitted.append(number)
        if len(fitted) == 8:
            raise KeyboardInterrupt
        return simulate(model, seed, number)

    def run(**settings):
        settings = {"simulations": 20, "output": tmp_path / "out"} | settings
        return harness.calibrate(path, backends="stan", **settings)

    monkeypatch.setattr(study, "simulate", watched)
    monkeypatch.setattr(study, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(study, "_WORK_FOR_EACH_SAVE", 0)
    with pytest.raises(KeyboardInterrupt):
        run()
    run().assert_calibrated()
    assert fitted == [*range(8), *range(7, 20)]
    ranks = (tmp_path / "out/ranks.csv").read_text()

    arguments = ("-m", "--config-dir", ".", "model=mine", "task=calibrate", "backend=stan")
    arguments += ("calibrate.simulations=20", "calibrate.part=0,1", "launcher=cores")
    done = cli(*arguments, "hydra.sweep.dir=swept", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "swept/ranks.csv").read_text() == ranks

    # Another seed takes nothing from the journal, and a rerun that fails replaces no result.
    assert run(seed=1, time_limit=1e-9).exit_status == 1
    assert (tmp_path / "out/ranks.csv").read_text() == ranks
    assert json.loads((tmp_path / "out/failed/calibration.json").read_text())["exit_status"] == 1
    assert "<error" in (tmp_path / "out/junit.xml").read_text()
    (tmp_path / "out/ranks.csv").write_text("mine")
    with pytest.raises(harness.InputError, match=r"ranks\.csv has been edited"):
        run()


def test_fits_that_do_not_converge_are_inconclusive():
    sampler = {"chains": 2, "draws": 20}
    result = harness.calibrate(
        {"formula": "y ~ 1"},
        programs.TABLE,
        backends="stan",
        simulations=20,
        sampler=sampler,
        check={"max_draws": 40},
    )
    assert (result.verdict, result.exit_status) == ("inconclusive", 4)
    assert set(result.ranks["status"]) == {"unconverged"}


def test_a_numpyro_program_is_compiled_once_and_sees_each_response(tmp_path, monkeypatch):
    (path := tmp_path / "mine.py").write_text(
        "import numpyro\nfrom numpyro.distributions import Normal\n"
        "def model(x, y):\n"
        "    m = numpyro.sample('m', Normal(0, 1))\n"
        "    numpyro.sample('seen', Normal(m * x, 0.05), obs=y)\n"
    )
    compiled, load = [], Live.load
    monkeypatch.setattr(Live, "load", lambda self: (load(self), compiled.append(self.compiled)))
    spec = {"parameters": {"m": "normal(0, 1)"}, "likelihood": {"y": "normal(m * x, 0.05)"}}
    result = harness.calibrate(spec, programs.TABLE, backends=[], contenders={"a": path}, **SMALL)
    result.assert_calibrated()
    assert compiled == [True] + [False] * 19
