import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import xarray as xr

import harness
from harness.system.paths import cache_root
from tests.support import COUNTS, ROOT, cli, command, result_of

QUICK = ("backend=emcee", "sensitivity=false")


def test_a_run_writes_its_files_and_can_be_fitted_again_from_them(tmp_path):
    out = tmp_path / "my runs" / "a=1,b=2 (x)"
    done = cli(*QUICK, f"hydra.run.dir='{out}'", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "reconstructed" in done.stdout
    assert "Warning" not in done.stderr
    result, summary = result_of(out), pd.read_csv(out / "summary.csv")
    assert (result["format"], result["model"], result["verdict"]) == (1, "hmda_states", None)
    assert list(summary)[:6] == ["backend", "parameter", "mean", "sd", "mcse_mean", "q2.5"]
    with xr.open_datatree(out / "emcee.nc") as tree:
        hawaii = float(tree.posterior["delta"].sel(state="HI").mean())
    assert hawaii == pytest.approx(summary.set_index("parameter").at["delta[HI]", "mean"])
    assert ElementTree.parse(out / "junit.xml").find("testsuite").get("failures") == "0"

    again = cli(*QUICK, f"--config-dir={out}", "model=spec", "hydra.run.dir=again", cwd=tmp_path)
    assert again.returncode == 0, again.stderr
    assert (tmp_path / "again/summary.csv").read_text() == (out / "summary.csv").read_text()
    page = (out / "report.html").read_text()
    (out / "report.html").unlink()
    assert cli("task=report", f"run='{out}'", cwd=tmp_path).returncode == 0
    assert (out / "report.html").read_text() == page

    assert (
        cli(*QUICK, "model.prior.mean_scale=-1", f"hydra.run.dir='{out}'", cwd=tmp_path).returncode
        == 1
    )
    assert harness.load(out).result["fingerprint"] == result["fingerprint"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["model.parameters.sigma_delta=half_normal(1)"],
            """'model.parameters.sigma_delta="half_normal(1)"'""",
        ),
        (["model=formula", "model.formula=y ~ x + (1|g)"], """'model.formula="y ~ x + (1|g)"'"""),
        (
            ["model=boston_probit_2", 'model.parameters.black="normal(0, 1)"'],
            "'+model.parameters.black=",
        ),
        (["+seed=3"], "run.py seed=3"),
        (["backend=stan,pymc"], "'backend=[stan,pymc]'"),
        (["sampler.chain=2"], "Did you mean 'sampler.chains'"),
        (["model=hmda_state"], "Did you mean 'hmda_states'"),
        (
            ["sd_prior=half_normal", "model.prior.sigma_upper=3"],
            "nothing in the model uses this number",
        ),
        (["--no-such-flag"], "unrecognized"),
        (["task=report", "run=out", "+model.analysis.effects=[x]"], "no use for model.analysis.e"),
        (["task=count_hmda", "+hmda.year=2017", "seed=1"], "no use for hmda.year. "),
        (["task=export", "sampler.draws=50"], "no use for sampler.draws"),
        (["launcher=cores"], "Add -m"),
        (["run=out"], "task=fit has no use for run"),
        (["-m", "seed=1,2", "hydra.run.dir=out"], "Set hydra.sweep.dir"),
    ],
)
def test_mistakes_show_the_mend(tmp_path, arguments, message):
    done = cli(*arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_an_unconverged_fit_has_status_4(tmp_path):
    assert cli(*QUICK, "sampler.draws=40", "hydra.run.dir=out", cwd=tmp_path).returncode == 4
    assert result_of(tmp_path / "out")["backends"]["emcee"]["status"] == "unconverged"


def test_the_time_limit_aborts_a_fit():
    with pytest.raises(harness.HarnessError, match="time limit"):
        harness.fit("boston_full_6", backend="emcee", time_limit=0.5, sampler={"draws": 10**6})


def test_four_cold_jobs_share_one_build_in_an_awkward_cache(tmp_path):
    cache = tmp_path / "my cache (2), a=1"
    environment = {key: x for key, x in os.environ.items() if key != "CMDSTAN"} | {
        "PPL_HARNESS_CACHE": str(cache)
    }
    arguments = [
        "backend=stan",
        "backend.stan.engine=cmdstan",
        "sensitivity=false",
        "model=formula",
        f"model.data={COUNTS}",
        'model.formula="white ~ 1"',
    ]
    jobs = [
        subprocess.Popen(
            command(*arguments, f"hydra.run.dir={i}"),
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.DEVNULL,
        )
        for i in range(4)
    ]
    assert [job.wait() for job in jobs] == [0] * 4
    assert sum(result_of(tmp_path / str(i))["backends"]["stan"]["compiled"] for i in range(4)) == 1
    assert cache != cache_root()


def test_pymc_gives_the_same_draws_from_a_cold_cache_and_a_warm_one(tmp_path):
    environment = os.environ | {"PPL_HARNESS_CACHE": str(tmp_path / "cache")}
    for state in ("cold", "warm"):
        arguments = ("model=boston_lpm_2", "backend=pymc", "sensitivity=false")
        cli(*arguments, f"hydra.run.dir={state}", cwd=tmp_path, env=environment)
    cold, warm = harness.load(tmp_path / "cold"), harness.load(tmp_path / "warm")
    assert [run.result["backends"]["pymc"]["compiled"] for run in (cold, warm)] == [True, False]
    assert cold.draws().posterior.equals(warm.draws().posterior)


def test_the_api_needs_no_main_guard_and_no_command_line(tmp_path):
    script = (
        "import sys, harness\nrun = harness.fit('boston_lpm_1', backend='emcee',"
        " sensitivity=False)\n"
    )
    (tmp_path / "script.py").write_text(
        script
        + "print(run.exit_status, 'harness.cli' in sys.modules, 'harness.mortgages' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "0 False False\n", done.stderr


def test_the_tutorial(tmp_path):
    """Run each block of the tutorial, but write a YAML block to the file that it names."""
    blocks = (ROOT / "docs/tutorial.md").read_text().split("```")[1::2]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }
    output = ""
    for language, _, text in (block.partition("\n") for block in blocks):
        if language == "yaml":
            path = tmp_path / text.splitlines()[0].removeprefix("# ")
            path.parent.mkdir(parents=True)
            path.write_text(text)
        else:
            runner = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language]
            done = subprocess.run(
                [*runner, text], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
            output += done.stdout
    assert "Verdict: agree" in output
    # lme4's estimates for sleepstudy, with their standard errors.
    means = pd.read_csv(tmp_path / "first/summary.csv").groupby("parameter")["mean"].mean()
    assert (means["Intercept"], means["Days"]) == pytest.approx((251.405, 10.467), abs=0.5)
    # A skewed sd's mean lies above its maximum likelihood estimate, by part of its posterior sd.
    sds = pd.read_csv(tmp_path / "first/summary.csv").groupby("parameter")["sd"].mean()
    for name, estimate in {"sd_Subject_Intercept": 24.74, "sd_Subject_Days": 5.92}.items():
        assert 0 < means[name] - estimate < sds[name]
    assert means["sigma"] == pytest.approx(25.59, rel=0.02)
    # lme4's predictions for person 308, and for the population.
    found = pd.read_csv(tmp_path / "first/predictions.csv")
    assert (abs(found["mean"] - [450.326, 356.078]) < 0.2 * found["sd"]).all()
    assert found["groups"].tolist() == ["fitted Subject", "new Subject"]
    assert (tmp_path / "check.png").stat().st_size > 20_000


def test_help_lists_the_choices_that_hydra_would(tmp_path):
    bare, hydras = (cli("--help", *more, cwd=tmp_path).stdout for more in ([], ["seed=1"]))
    assert bare.partition("== Settings")[0].split() == hydras.partition("== Settings")[0].split()
    assert "boston_full_6" in bare
    assert "max_depth" in bare
