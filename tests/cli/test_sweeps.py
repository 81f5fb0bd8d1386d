import json
import subprocess

import pandas as pd
import pytest

from tests.support import cli, command, result_of

SMALL = ("-m", "model=boston_lpm_2", "sensitivity=false")
SCALES = "model.prior.coef_scale=0.05,1,10"


def sweep_of(folder):
    return json.loads((folder / "sweep.json").read_text())


def test_a_sweep_ends_with_an_answer_and_resumes_after_a_kill(tmp_path):
    arguments = (*SMALL, "backend=emcee", SCALES)
    done = cli(*arguments, "hydra.sweep.dir=whole", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "pirat depends on model.prior.coef_scale" in done.stdout
    assert "The posterior sd of pirat changes" in done.stdout
    table = pd.read_csv(tmp_path / "whole/sweep.csv")
    assert table.query("parameter == 'pirat'")["model.prior.coef_scale"].tolist() == [0.05, 1, 10]
    assert "What the priors imply" in (tmp_path / "whole/report.html").read_text()

    with subprocess.Popen(
        command(*arguments, "hydra.sweep.dir=cut"), cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("[1/3]" in line for line in process.stderr)
        process.kill()
    assert not (tmp_path / "cut/sweep.csv").exists()
    assert "(already done)" in cli(*arguments, "hydra.sweep.dir=cut", cwd=tmp_path).stderr
    assert (tmp_path / "cut/sweep.csv").read_text() == (tmp_path / "whole/sweep.csv").read_text()


def test_changed_data_or_damaged_draws_are_not_taken_for_a_finished_job(tmp_path):
    def skipped(last):
        (tmp_path / "d.csv").write_text(f"y\n1\n2\n4\n3\n5\n{last}\n")
        arguments = (
            "model=formula",
            "model.data=d.csv",
            'model.formula="y ~ 1"',
            "seed=1,2",
            "sensitivity=false",
        )
        return cli(
            "-m", "backend=emcee", *arguments, "hydra.sweep.dir=out", cwd=tmp_path
        ).stderr.count("already done")

    assert [skipped(3), skipped(4)] == [0, 0]
    (tmp_path / "out/0/emcee.nc").write_bytes(b"short")
    assert skipped(4) == 1


def test_every_launcher_gives_the_same_sweep(tmp_path):
    for launcher in ("basic", "joblib", "submitit_local"):
        arguments = (
            "backend=[numpyro,pymc]",
            "model.prior.coef_scale=1,10",
            f"hydra/launcher={launcher}",
        )
        done = cli(*SMALL, *arguments, f"hydra.sweep.dir={launcher}", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert (tmp_path / launcher / "sweep.csv").read_text() == (
            tmp_path / "basic/sweep.csv"
        ).read_text()
    second = result_of(tmp_path / "basic/1")
    assert not any(item["compiled"] for item in second["backends"].values())
    assert (second["shared_cores"], result_of(tmp_path / "submitit_local/1")["shared_cores"]) == (
        False,
        True,
    )


def test_jobs_that_differ_only_in_backend_are_compared(tmp_path):
    done = cli(
        *SMALL, "backend=numpyro,emcee", "sampler.chains=1,2", "hydra.sweep.dir=out", cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [point["verdict"] for point in sweep_of(tmp_path / "out")["points"]] == [
        "agree",
        "agree",
    ]
    assert [
        result_of(tmp_path / f"out/{job}")["backends"]["numpyro"]["chains"] for job in (0, 1)
    ] == [1, 2]


def test_failed_jobs_cost_the_others_nothing_and_are_all_listed(tmp_path):
    done = cli(
        *SMALL,
        "backend=emcee",
        "model.prior.coef_scale=-1,10,wide",
        "hydra.sweep.dir=out",
        cwd=tmp_path,
    )
    assert done.returncode == 1
    assert "but is -1" in done.stdout
    assert "found 'wide'" in done.stdout
    assert set(pd.read_csv(tmp_path / "out/sweep.csv")["model.prior.coef_scale"]) == {10}


def test_one_option_sweeps_both_group_sds(tmp_path):
    done = cli(
        "sweep=hmda_sd_prior",
        "backend=emcee",
        "sensitivity=false",
        "hydra.sweep.dir=out",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    priors = {
        q["name"]: q["definition"] for q in result_of(tmp_path / "out/2")["spec"]["quantities"]
    }
    assert priors["sigma_alpha"] == priors["sigma_delta"] == "half_cauchy(sigma_scale)"
    assert max(shift["sds"] for shift in sweep_of(tmp_path / "out")["shifts"]) < 0.3


def test_the_table_of_six_models(tmp_path):
    done = cli(
        "sweep=boston_table",
        "backend=emcee",
        "sensitivity=false",
        "hydra.sweep.dir=out",
        cwd=tmp_path,
    )
    assert "Black-white gap" in done.stdout
    linear, binary = sweep_of(tmp_path / "out")["loo"]
    assert ([row["point"] for row in linear], len(binary)) == (["model=boston_full_1"], 5)
    # With this many rows and weak priors, LOO is close to the published AIC of model 4.
    assert binary[0]["point"] == "model=boston_full_4"
    assert -2 * binary[0]["elpd"] == pytest.approx(1284.7, abs=4)
