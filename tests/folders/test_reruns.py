import json
import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.folders.output import Output
from tests.support import QUICK, ROOT, cli

MODEL = "boston_lpm_1"
SMALL = (f"model={MODEL}", "backend=emcee", "sensitivity=false")


def fit(output, model=MODEL, **settings):
    return harness.fit(model, backend="emcee", output=output, **QUICK, **settings)


def contents(folder, but=()):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in but)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def the_run_itself(folder):
    files = contents(folder, but=("junit.xml", "summary.md", ".written.json"))
    return {name: x for name, x in files.items() if not name.startswith("failed/")}


def shows_failure(folder):
    junit, summary = (folder / "junit.xml").read_text(), (folder / "summary.md").read_text()
    return 'errors="1"' in junit and "The run failed" in summary


@pytest.fixture
def good(tmp_path, quickly_fitted):
    quickly_fitted(MODEL).save(tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr("harness.fitting.job.Job.run", lambda _: pytest.fail("It was fitted."))


def test_no_file_of_the_users_is_replaced_whatever_its_name(good, tmp_path, no_fit):
    run = harness.load(good)
    for number, name in enumerate(contents(good, but=[".written.json"])):
        (mine := tmp_path / str(number) / name).parent.mkdir(parents=True)
        mine.write_text("mine")
        for write in (run.save, fit):
            with pytest.raises(harness.InputError, match=f"{name} is not known"):
                write(tmp_path / str(number))
            assert contents(tmp_path / str(number)) == {name: b"mine"}


def test_no_edited_file_is_replaced(good, quickly_fitted):
    for name, content in contents(good, but=[".written.json"]).items():
        (good / name).write_bytes(edited := content[:-1] + b"~")
        with pytest.raises(harness.InputError, match=f"{name} has been edited"):
            quickly_fitted(MODEL).save(good)
        assert (good / name).read_bytes() == edited
        (good / name).write_bytes(content)


def test_a_rerun_replaces_the_earlier_run_and_nothing_else(good):
    (good / "programs/notes.txt").write_text("mine")
    opened = harness.load(good)
    fit(good, seed=1)
    assert harness.load(good).result["settings"]["seed"] == 1
    assert not shows_failure(good)
    assert (good / "programs/notes.txt").read_text() == "mine"
    with pytest.raises(harness.InputError, match="changed since"):
        opened.draws()


def test_a_runs_own_input_is_not_replaced(good, no_fit):
    model = {"parameters": {"m": "normal(0, 1)"}, "likelihood": {"mean": "normal(m, 1)"}}
    with pytest.raises(harness.InputError, match=r"summary\.csv is an input"):
        fit(good, model | {"data": str(good / "summary.csv")})


def test_a_file_that_appears_during_the_fit_costs_neither(tmp_path, monkeypatch):
    def step(self, text):
        if "sampling" in text:
            (tmp_path / "summary.csv").write_text("mine")

    monkeypatch.setattr("harness.system.progress.Progress.step", step)
    with pytest.raises(harness.InputError, match="The new run is in"):
        fit(tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"
    assert harness.load(next(tmp_path.glob("new-*"))).fitted == ["emcee"]


@pytest.mark.parametrize("settings", [{"seed": -1}, {"time_limit": 1e-3}])
def test_a_failed_rerun_keeps_the_good_run_and_shows_ci_a_failure(good, settings):
    before = the_run_itself(good)
    with pytest.raises(harness.HarnessError):
        fit(good, **settings)
    assert the_run_itself(good) == before
    assert shows_failure(good)
    fit(good)
    assert not shows_failure(good)
    assert not (good / "failed").exists()


@pytest.mark.parametrize("mistake", ["model=nothing", "seed=-1", "--no-such-flag"])
def test_a_refused_command_shows_ci_a_failure(good, mistake):
    before = the_run_itself(good)
    assert cli("backend=emcee", mistake, "hydra.run.dir=out", cwd=good.parent).returncode == 1
    assert the_run_itself(good) == before
    assert shows_failure(good)


def test_a_full_disk_leaves_the_good_run_whole(good, quickly_fitted):
    before, run = contents(good), quickly_fitted("boston_lpm_2")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["emcee.nc"]), limits[1]))
    try:
        with pytest.raises(harness.HarnessError, match="cannot hold the results"):
            run.save(good)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(good) == before


def test_a_process_that_dies_at_any_step_leaves_the_old_files_or_the_new(tmp_path, monkeypatch):
    old, new = {"a": b"1", "b/c": b"2", "d": b"3"}, {"a": b"4", "b/e": b"5"}
    with Output(tmp_path / "out") as output:
        output.commit({"run": old})
    states = []

    def copied_first(step):
        def wrapper(*arguments, **options):
            states.append(shutil.copytree(tmp_path / "out", tmp_path / str(len(states))))
            return step(*arguments, **options)

        return wrapper

    with monkeypatch.context() as patch, Output(tmp_path / "out") as output:
        for name in ("open", "replace", "unlink", "rmdir"):
            patch.setattr(Path, name, copied_first(getattr(Path, name)))
        output.commit({"run": new})
    found = []
    for state in states:
        with Output(state) as output:
            found.append(contents(state, but=[".written.json"]))
            output.commit({"run": old})
    assert found == [old] * found.count(old) + [new] * found.count(new)
    assert min(found.count(old), found.count(new)) > 2


def test_two_runs_cannot_share_a_folder(good, no_fit):
    with Output(good), pytest.raises(harness.InputError, match="Another run is writing"):
        fit(good)


def test_the_baseline_cannot_be_the_output(good):
    before = contents(good)
    (link := good.parent / "link").symlink_to(good)
    with pytest.raises(harness.InputError, match="is a contender"):
        fit(link, contenders={"before": {"path": good}})
    with pytest.raises(harness.InputError, match="is a contender"):
        fit(None, contenders={"before": good}).save(good)
    done = cli(*SMALL, "+contenders.before=out/", "hydra.run.dir=out", cwd=good.parent)
    assert (done.returncode, "is a contender" in done.stderr) == (1, True)
    assert contents(good) == before


def test_a_folder_of_format_1_can_be_run_into_but_keeps_its_edits(tmp_path):
    plain, edited = (
        shutil.copytree(
            ROOT / "tests/reference/format_1", tmp_path / name, copy_function=shutil.copy
        )
        for name in ("plain", "edited")
    )
    arguments = ("--config-dir=plain", "model=spec", "backend=emcee", "hydra.run.dir=plain")
    done = cli(*arguments, "seed=5", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert harness.load(plain).result["settings"]["seed"] == 5
    assert "seed=5" in (plain / ".hydra/overrides.yaml").read_text()
    (spec := edited / "model/spec.yaml").write_text(spec.read_text().upper())
    os.utime(spec, (spec.stat().st_mtime + 60,) * 2)
    with pytest.raises(harness.InputError, match=r"spec\.yaml is not known"):
        fit(edited)
    assert harness.load(edited).draws().posterior["p"].size


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["task=export", f"model={MODEL}"], "model.stan"),
        (["task=count_hmda", "hmda.files=loans.csv"], "counts.csv"),
        (["task=report", "run=out"], "report.html"),
    ],
)
def test_the_other_tasks_keep_edits(good, arguments, name):
    (good.parent / "loans.csv").write_text("action_taken,applicant_race_1,state_code\n1,3,AL\n")
    assert cli(*arguments, "hydra.run.dir=out", cwd=good.parent).returncode == 0
    (good / name).write_text("edited")
    before = contents(good)
    done = cli(*arguments, "hydra.run.dir=out", cwd=good.parent)
    assert (done.returncode, f"{name} has been edited" in done.stderr) == (1, True)
    assert contents(good) == before


def test_a_sweep_keeps_edits_and_shows_no_stale_success(tmp_path):
    def sweep(*more):
        return cli("-m", *SMALL, *more, "hydra.sweep.dir=out", cwd=tmp_path)

    out = tmp_path / "out"
    assert sweep("seed=1,2").returncode == 0
    table, junit = (out / "sweep.csv").read_text(), (out / "0/junit.xml").read_text()
    assert sweep("seed=-1,-2").returncode == 1
    assert json.loads((out / "sweep.json").read_text())["exit_status"] == 1
    assert shows_failure(out / "0")
    assert (out / "sweep.csv").read_text() == table

    assert sweep("seed=1,2").stderr.count("already done") == 2
    assert (out / "0/junit.xml").read_text() == junit
    (out / "sweep.csv").write_text("edited")
    assert "sweep.csv has been edited" in sweep("seed=1,2").stderr
    assert (out / "sweep.csv").read_text() == "edited"
    assert not (out / "sweep.json").exists()
    assert shows_failure(out / "1")


def test_a_finished_sweep_leaves_no_verdict_for_runs_that_are_not_its_own(good):
    def sweep(*more):
        return cli("-m", *SMALL, *more, "hydra.sweep.dir=out", cwd=good.parent)

    assert sweep("seed=1,2").returncode == 0
    left = the_run_itself(good / "1")
    assert sweep("seed=1").returncode == 0
    for name in ("junit.xml", "summary.md"):
        assert list(good.rglob(name)) == [good / "0" / name]
    assert not shows_failure(good / "0")
    assert the_run_itself(good / "1") == left

    baseline = contents(good / "0")
    assert "is a contender" in sweep("+contenders.b=out/0").stdout
    assert sweep("+contenders.b={path:out/0}", "no_such_key=1").returncode == 1
    assert contents(good / "0") == baseline


def test_a_sweep_cannot_go_into_its_baseline(good):
    before = contents(good)
    done = cli("-m", *SMALL, "+contenders.b=out", "hydra.sweep.dir=out", cwd=good.parent)
    assert (done.returncode, "is a contender" in done.stderr) == (1, True)
    assert contents(good) == before


@pytest.mark.parametrize(
    "arguments", [["task=export", f"model={MODEL}", "seed=1"], ["task=report", "run=out"]]
)
def test_settings_that_mislead_nobody_pass(good, arguments):
    done = cli(*arguments, "cores=1", "time_limit=9", "hydra.run.dir=new", cwd=good.parent)
    assert done.returncode == 0, done.stderr


def test_jobs_cannot_share_a_folder(tmp_path):
    done = cli("-m", *SMALL, "seed=1,2", "hydra.sweep.dir=o", "hydra.sweep.subdir=x", cwd=tmp_path)
    assert "another job has the folder x" in done.stdout
    assert harness.load(tmp_path / "o/x").result["settings"]["seed"] == 1


def test_draws_that_cannot_fit_in_memory_are_refused(no_fit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(100_000) // 2, "y": rng.normal(size=100_000)})
    with pytest.raises(harness.InputError, match=r"40,000,000 draws .* TB of memory"):
        harness.fit({"formula": "y ~ (1 | g)"}, frame, sampler={"draws": 1e7})


def test_draws_that_cannot_fit_on_the_disk_are_refused(good, no_fit, monkeypatch):
    usage = shutil.disk_usage(good)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(harness.InputError, match=r"on the disk, but .* has 1\.0 MB free"):
        fit(good, sampler={"draws": 100_000})
