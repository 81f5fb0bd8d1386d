"""stanli and CmdStan, held to each other and to SciPy, and the choice between them."""

import os
import signal
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import harness
from harness import api
from harness.backends import pool
from harness.backends.stan import toolchain
from harness.backends.stan.blocks import blocks_of, declared_in
from tests import random_specs
from tests.backends.test_translation import assert_means_what_scipy_says
from tests.cli.test_interruption import assert_ends_cleanly, start
from tests.fitting import test_by_hand as groups
from tests.support import QUICK, assert_mean, assert_sd, cli, densities, loaded, result_of, rows

pytestmark = pytest.mark.xdist_group("engines")
ENGINES = ("stanli", "cmdstan")
_rng, _g = np.random.default_rng(0), np.arange(40) % 5
FRAME = pd.DataFrame(
    {"g": _g, "y": _rng.normal(size=40) + 2 * np.sin(_g), "dose": np.arange(40) % 4}
)
FRAME["hit"] = (FRAME["dose"] + _rng.normal(size=40) > 1.5).astype(int)
# A bend, a probit link, a power of zero, and a comparison with a parameter.
MODEL = {
    "parameters": {
        "t": "half_normal(2)",
        "m": "normal(0, 3)",
        "a": "normal(m, t, by=g)",
        "c": "normal(0, 1)",
        "h": "lognormal(0, 0.3)",
    },
    "likelihood": {
        "y": "normal(a[g], 1)",
        "hit": "bernoulli(normal_cdf(c + dose ^ h + 0.1 * (dose > h) * (dose - h)))",
    },
}
SIMPLE = {"parameters": {"p": "beta(1, 1)"}, "likelihood": {"hit": "bernoulli(p)"}}


def on(engine):
    return {"stan": {"engine": engine}}


@pytest.fixture
def no_cmdstan_of_ones_own(monkeypatch, tmp_path):
    monkeypatch.setenv("PPL_HARNESS_CACHE", str(toolchain.cache_root()))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CMDSTAN", raising=False)
    pool.stop_all()
    yield
    pool.stop_all()


@pytest.mark.parametrize("sampler", ["tuned", pytest.param("stock", marks=pytest.mark.slow)])
def test_the_engines_give_one_density_and_one_posterior(sampler, tmp_path):
    found = []
    for engine in ENGINES:
        job = loaded(MODEL, FRAME, on(engine), sampler={"name": sampler})
        assert sampler == "stock" or job.live[0].plan.gaussian.bend
        points = np.random.default_rng(1).normal(size=(6, job.tuning.model.dimension))
        points[:2, job.tuning.model.slices["c"]] = [[-45], [45]]
        found.append(densities(job.live[0], points))
    assert found[0].log_density == pytest.approx(found[1].log_density, rel=1e-12)
    assert found[0].gradient == pytest.approx(found[1].gradient, rel=1e-9, abs=1e-9)

    settings = QUICK | {"sampler": {"name": sampler}}
    first = harness.compare(
        MODEL, FRAME, backends=on("cmdstan"), check={"baseline": True}, **settings
    )
    first.save(tmp_path / "first")
    second = harness.compare(
        MODEL, FRAME, backends=on("stanli"), contenders={"other": tmp_path / "first"}, **settings
    )
    second.assert_agree()
    for run, name in ((first, "CmdStan"), (second, "stanli")):
        record = run.result["backends"]["stan"]
        assert (record["engine"], record["parity"]["state"]) == (name.lower(), "passed")
        assert record["algorithm"].startswith(f"{name} NUTS")
        assert list(record["versions"]) == [name.lower()]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("sampler", ["tuned", "stock"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_SPECS", "3"))))
def test_stanli_takes_every_program(seed, sampler, capsys):
    for spec in (random_specs.whole_language(seed), random_specs.small(seed)):
        assert_means_what_scipy_says(spec, on("stanli"), sampler={"name": sampler})
    assert "stanli" not in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.slow
def test_cmdstan_takes_the_whole_language():
    assert_means_what_scipy_says(random_specs.whole_language(0), on("cmdstan"))


def test_the_normal_cdf_is_exact_on_both_sides_of_where_erfc_ends():
    config = {"parameters": {"c": "flat()"}, "likelihood": {"y": "bernoulli(normal_cdf(c))"}}
    (contender,) = loaded(config, pd.DataFrame({"y": [0, 1]}), on("stanli")).live
    x = np.array([0, 1, 8, 30, 26 * np.sqrt(2), 36.8, 37, 38, 45, 300, 1e5])
    found = densities(contender, x[:, None])
    assert found.log_density == pytest.approx(special.log_ndtr(x) + special.log_ndtr(-x), rel=1e-13)
    hazards = np.sqrt(2 / np.pi) / special.erfcx(np.array([-x, x]) / np.sqrt(2))
    assert found.gradient[:, 0] == pytest.approx(hazards[0] - hazards[1], rel=1e-9)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("sampler", ["tuned", "stock"])
def test_rounds_go_on_and_seeds_repeat_on_any_cores(engine, sampler):
    def draws(seed, cores):
        given = {"name": sampler, "warmup": 151, "thin": 2, "chains": 3}
        (contender,) = loaded(MODEL, FRAME, on(engine), sampler=given, seed=seed, cores=cores).live
        contender.grow(50)
        contender.grow(100)
        assert [contender.record()[key] for key in ("warmup", "thin", "draws")] == [151, 2, 100]
        return contender.posterior.draws

    first = draws(1, 1)
    assert np.array_equal(first, draws(1, 2))
    assert not np.array_equal(first, draws(2, 2))
    assert len(np.unique(first[0])) > 0.9 * first[0].size


def test_stanli_samples_in_the_whitening_of_a_retuned_plan():
    (contender,) = loaded(SIMPLE, FRAME, on("stanli")).live
    gaussian = contender.plan.gaussian
    moved = replace(gaussian, mean=gaussian.mean + 0.5, loading=2 * gaussian.loading)
    contender.grow(100)
    batch = contender.request("sample", replace(contender.plan, gaussian=moved))[0]
    hits, p = FRAME["hit"].sum(), special.expit(batch.draws)
    law = stats.beta(1 + hits, 41 - hits)
    assert p.mean() == pytest.approx(law.mean(), abs=4.5 * law.std() / np.sqrt(500))


def test_the_time_limit_stops_stanli():
    settings = {"time_limit": 0.5, "sampler": {"draws": 10**5}}
    run = harness.compare("boston_full_6", backends=on("stanli"), **settings)
    assert "time limit" in run.result["backends"]["stan"]["error"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_stanlis_threads_end_with_the_command(tmp_path, ending):
    slow = ("backend.stan.engine=stanli", "model=boston_full_6", "sampler.draws=200000")
    process = start(tmp_path, "backend=stan", *slow, "hydra.run.dir=out")
    assert any("sampling" in line for line in process.stderr)
    time.sleep(0.3)
    assert assert_ends_cleanly(process, ending)


def test_the_fingerprint_tells_the_engines_apart():
    assert len({api.job(SIMPLE, FRAME, on(x), {}, {}).fingerprint() for x in ENGINES}) == 2


def test_a_first_run_needs_no_compiler_and_downloads_nothing(tmp_path):
    cache = tmp_path / "cache"
    environment = {"HOME": str(tmp_path), "PATH": str(tmp_path), "PPL_HARNESS_CACHE": str(cache)}
    done = cli("backend=stan", "hydra.run.dir=out", cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert result_of(tmp_path / "out")["backends"]["stan"]["engine"] == "stanli"
    assert "stanli" in done.stdout
    assert sum(path.stat().st_size for path in cache.rglob("*")) < 10**7


@pytest.mark.usefixtures("no_cmdstan_of_ones_own")
def test_auto_prefers_ones_own_cmdstan_but_not_the_one_in_the_cache(monkeypatch):
    def engine(setting):
        return list(loaded(MODEL, FRAME, on(setting)).live[0].versions)

    assert (engine("cmdstan"), engine("auto")) == (["cmdstan"], ["stanli"])
    monkeypatch.setenv("CMDSTAN", str(toolchain._own_cmdstan(print)))
    pool.stop_all()
    assert (engine("auto"), engine("stanli")) == (["cmdstan"], ["stanli"])


PORT = """
data { int<lower=0> N; array[N] int<lower=0, upper=1> hit; /* real absent; { */ %s }
%s
parameters { real<lower=0, upper=1> p; }  // }
model { hit ~ bernoulli(p); %s }
generated quantities { real odds = p / (1 - p); }
"""


def with_port(tmp_path, engine, parts=("", "", ""), **entry):
    (path := tmp_path / "port.stan").write_text(PORT % parts)
    contenders = {"mine": {"path": path, **entry}}
    run = harness.compare(SIMPLE, FRAME, backends=on(engine), contenders=contenders, **QUICK)
    return run, run.result["backends"]["mine"]


def test_a_port_in_stanli_keeps_its_parity_check(tmp_path):
    run, record = with_port(tmp_path, "stanli")
    run.assert_agree()
    assert (record["engine"], record["parity"]["state"]) == ("stanli", "passed")
    law = stats.beta(1 + FRAME["hit"].sum(), 41 - FRAME["hit"].sum())
    assert_mean(rows(run, "mine").loc["p"], law.mean())
    assert_sd(rows(run, "mine").loc["p"], law.std())
    # These would pass if the Jacobian were left in, or taken out twice.
    for sign in "+-":
        run, record = with_port(tmp_path, "stanli", ("", "", f"target += {sign}log(p * (1 - p));"))
        assert (run.verdict, record["parity"]["state"]) == ("disagree", "failed")


@pytest.mark.parametrize("engine", ["stanli", pytest.param("cmdstan", marks=pytest.mark.slow)])
def test_a_port_with_other_parameters_is_traced_in_both_engines(engine):
    contenders = {"mine": groups.port("stan")}
    run = harness.compare(
        groups.SPEC, groups.FRAME, backends=on(engine), contenders=contenders, **QUICK
    )
    run.assert_agree()
    assert run.result["backends"]["mine"]["engine"] == engine
    assert run.result["comparison"]["unmatched"] == {"mine": ["z"]}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (("matrix[2, 3] M;", "", ""), "declares M with shape (2, 3), but the data has (3, 2)"),
        (("array[2] vector[3] M;", "", ""), "declares M with shape (2, 3), but the data has"),
        (("", "", "target += size(dims([p]));"), "its `dims` takes a vector for a matrix"),
        (("real u, v;", "", ""), "needs u, v, which the data lacks"),
        (("", "", "p ~ nromal(0, 1);"), "port.stan', line 5"),
        (("", "transformed data { real x = normal_rng(0, 1); }", ""), "engine to auto or cmdstan"),
    ],
)
def test_a_port_that_stanli_would_misread_fails_with_the_cause(tmp_path, parts, message):
    _, record = with_port(tmp_path, "stanli", parts, data={"M": [[1, 2], [3, 4], [5, 6]]})
    assert message in record["error"]


@pytest.mark.usefixtures("no_cmdstan_of_ones_own")
@pytest.mark.parametrize("declared", ["real<upper=2> u;", "int u;"])
def test_bad_data_are_no_reason_to_install_cmdstan(tmp_path, capsys, declared):
    _, record = with_port(tmp_path, "auto", (declared, "", ""), data={"u": 2.5})
    assert "Stan rejects the data" in record["error"]
    assert "CmdStan" not in capsys.readouterr().err


def test_generated_quantities_that_fail_are_named(tmp_path):
    source = PORT.replace("real odds", "real<upper=1> odds") % ("", "", "")
    (path := tmp_path / "port.stan").write_text(source)
    run = harness.compare(SIMPLE, FRAME, backends=on("stanli"), contenders={"a": path}, **QUICK)
    assert "generated quantities failed at" in run.result["backends"]["a"]["error"]


def test_a_port_takes_vectors_as_data(tmp_path):
    declared = "vector[N] y; row_vector[2] r; array[3] vector[2] M; array[3] row_vector[2] R;"
    # Any misplaced element would tilt the density.
    tilt = "target += p * (r[2] + M[1, 2] + R[3, 1] - 15);"
    table = [[1, 2], [3, 4], [5, 6]]
    data = {"r": [7, 8], "M": table, "R": table}
    run, record = with_port(tmp_path, "stanli", (declared, "", tilt), data=data)
    run.assert_agree()
    assert record["parity"]["state"] == "passed"


@pytest.mark.usefixtures("no_cmdstan_of_ones_own")
def test_auto_goes_on_with_cmdstan_and_says_so(tmp_path, capsys):
    parts = ("", "", "complex z = to_complex(p, 1); target += 0 * get_real(z);")
    run, record = with_port(tmp_path, "auto", parts)
    run.assert_agree()
    assert (record["engine"], record["parity"]["state"]) == ("cmdstan", "passed")
    assert run.result["backends"]["stan"]["engine"] == "stanli"
    assert "Going on with CmdStan" in capsys.readouterr().err


def test_the_declarations_of_a_port_are_found():
    code = """functions { real f(real x) { return x; } }
    data { int<lower=(1 > 0), upper=max({1, 2})> N, M; array[N, dims(x)[1]] vector<lower=0>[M] y; }
    transformed  data { }"""
    blocks = blocks_of(code)
    assert list(blocks) == ["functions", "data", "transformed data"]
    assert declared_in(blocks["data"]) == ["N", "M", "y"]
