"""Helpers that several test modules share."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from harness import api
from harness.configs import loading
from harness.spec.build import build

ROOT = Path(__file__).parents[1]
COUNTS = ROOT / "conf/data/hmda_2017/reconstructed_counts.csv"
BACKENDS = ("stan", "numpyro", "pymc", "emcee")
QUICK = {"sensitivity": False}


def shipped(name):
    return loading.load(loading.shipped("model", name))


def problem(frame=None, /, **config):
    return build(config, "mine.yaml", None if frame is None else pd.DataFrame(frame))


def loaded(config, frame, backends=BACKENDS, **settings):
    """Return a job whose programs are compiled, for tests that look at densities."""
    job = api.job(config, frame, backends, {}, settings)
    job.compile()
    assert not (errors := [c.error for c in job.live if c.error]), errors
    return job


def densities(contender, points):
    return contender.densities(np.atleast_2d(points))


def rows(run, backend=None):
    return run.summary[run.summary["backend"] == (backend or run.fitted[0])].set_index("parameter")


def assert_mean(row, expected, error=0.0):
    assert abs(row["mean"] - expected) < 4.5 * np.hypot(row["mcse_mean"], error), row


def assert_sd(row, expected):
    assert abs(np.log(row["sd"] / expected)) < 4.5 / np.sqrt(row["ess_tail"]), row


def assert_stats_are_those_of_nuts(tree, depth):
    import arviz as az

    stats = tree.sample_stats
    assert {x.shape for x in stats.values()} == {stats["diverging"].shape}
    assert (stats["tree_depth"].max(), stats["n_steps"].max()) == (depth, 2**depth - 1)
    assert 0.5 < stats["acceptance_rate"].mean() <= 1
    assert (stats["step_size"] > 0).all()
    assert np.corrcoef(np.ravel(stats["energy"]), np.ravel(stats["lp"]))[0, 1] < -0.3
    assert (az.bfmi(tree)["energy"] > 0).all()


def command(*arguments):
    return [sys.executable, str(ROOT / "run.py"), *map(str, arguments)]


def cli(*arguments, cwd, env=None):
    return subprocess.run(command(*arguments), cwd=cwd, env=env, capture_output=True, text=True)


def result_of(folder):
    return json.loads((Path(folder) / "result.json").read_text())


def ask_r(script, cases):
    """Return what an R script in tests/spec answers, a line for each case."""
    with tempfile.TemporaryDirectory() as folder:
        asked, answers = Path(folder, "cases.json"), Path(folder, "answers.jsonl")
        asked.write_text(json.dumps(list(cases)))
        subprocess.run(["Rscript", ROOT / "tests/spec" / script, asked, answers], check=True)
        return answers.read_text()
