import json
import subprocess

import pandas as pd
import pytest
import yaml

import harness
from harness.cli import ledger
from harness.records.sweep import Point, Sweep
from tests.support import QUICK, cli, command, result_of, rows, shipped

SMALL = ("-m", "model=boston_lpm_2", "sensitivity=false")
SCALES = "model.prior.coef_scale=0.05,1,10"


def sweep_of(folder):
    return json.loads((folder / "sweep.json").read_text())


def test_a_sweep_ends_with_an_answer_and_resumes_after_a_kill(tmp_path):
    arguments = (*SMALL, "backend=emcee", SCALES)
    done = cli(*arguments, "hydra.sweep.dir=whole", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert " depends on model.prior.coef_scale" in done.stdout
    assert "The posterior sd of pirat" in done.stdout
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


def test_shuffled_jobs_keep_their_own_values_and_effects(tmp_path):
    scales = "model.prior.coef_scale=shuffle(0.01,0.03,0.1,1,10)"
    done = cli(*SMALL, "backend=emcee", scales, "hydra.sweep.dir=out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "out/report.html").read_text()
    for job, point in enumerate(sweep_of(tmp_path / "out")["points"]):
        folder = tmp_path / f"out/{job}"
        ran = yaml.safe_load((folder / "model/spec.yaml").read_text())["prior"]["coef_scale"]
        assert float(point["settings"]["model.prior.coef_scale"]) == ran
        for effect in json.loads((folder / "analysis.json").read_text())["effects"]:
            title = effect["label"] + f" ({effect['kind']})" * (effect["kind"] != "contrast")
            assert point["estimates"][title]["mean"] == effect["mean"]
            assert title in done.stdout
            assert f"{title} against model.prior.coef_scale" in page


def test_a_lost_job_is_listed_under_the_settings_that_no_other_had(tmp_path):
    (tmp_path / ledger.FOLDER).mkdir()
    (tmp_path / ledger.FOLDER / "plan.json").write_text('[["seed=1"], ["seed=2"], ["seed=3"]]')
    for job, seed in ((0, "2"), (2, "1")):
        entry = {"folder": str(job), "settings": {"seed": seed}}
        ledger.entry_path(tmp_path, job).write_text(json.dumps(entry))
    found = [(x["settings"]["seed"], "error" in x) for x in ledger.entries(tmp_path)]
    assert found == [("2", False), ("3", True), ("1", False)]


def test_a_glob_of_models_is_swept(tmp_path):
    done = cli("-m", "model=glob(boston_lpm*)", "backend=emcee", "hydra.sweep.dir=o", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    labels = [point["settings"]["model"] for point in sweep_of(tmp_path / "o")["points"]]
    assert labels == [result_of(tmp_path / f"o/{job}")["model"] for job in (0, 1)]
    assert labels == ["boston_lpm_1", "boston_lpm_2"]


def test_a_contrast_does_not_hide_the_coefficient_of_its_name():
    config = shipped("boston_logit_2")
    config["analysis"] = {"contrasts": {"black": {"black": [0, 1]}, "none": {"black": [1, 1]}}}
    runs = [harness.fit(config, backend="emcee", seed=seed, **QUICK) for seed in (1, 2)]
    points = [Point({"seed": str(i)}, [run]) for i, run in enumerate(runs)]
    assert points[0].estimates["black"]["mean"] == rows(runs[0]).at["black", "mean"]
    assert points[0].estimates["black (contrast)"]["mean"] == runs[0].analysis["effects"][0]["mean"]
    assert Sweep(None, ["seed"], points, []).answer[0].startswith("No mean depends on seed")


def test_an_error_in_one_backends_analyses_fails_the_point():
    runs = [harness.fit("boston_lpm_1", backend=name, **QUICK) for name in ("emcee", "numpyro")]
    runs[1].result["errors"] = ["The analyses failed."]
    assert Point({}, runs).outcome == "failed"


@pytest.mark.parametrize(
    ("sweep", "cause"), [("model=glob(nothing*)", "no jobs"), ("seed=interval(1,2)", "INTERVAL")]
)
def test_a_sweep_that_cannot_be_listed_is_refused(tmp_path, sweep, cause):
    done = cli("-m", sweep, "hydra.sweep.dir=out", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert cause in done.stderr
