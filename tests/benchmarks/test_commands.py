"""Whole commands

Each figure is a whole process with warm caches: the median of three runs, or one for a sweep. Bambi
fits `boston_full_6` with four chains on all cores, prints a summary, and writes no report.
"""

import sys
from statistics import median

import numpy as np
import pandas as pd
import pytest

from tests.benchmarks.measuring import process, ratio, tabulate
from tests.benchmarks.peers import data
from tests.support import command, result_of

BOSTON = "model=boston_full_6"
API = "import harness; harness.fit('boston_full_6', backend='stan')"


def seconds(arguments):
    """The median of three, so a first run that compiles does not count."""
    return median(process(arguments)[0] for _ in range(3))


@pytest.fixture
def bambi(tmp_path):
    numbers, path = data.boston(), tmp_path / "boston.csv"
    pd.DataFrame(numbers["X"]).add_prefix("x").assign(y=numbers["y"]).to_csv(path, index=False)
    return [sys.executable, "-m", "tests.benchmarks.peers.with_bambi", str(path)]


def test_commands(benchmark, bambi, tmp_path):
    def measure():
        theirs, folder = seconds([*bambi, "10"]), f"hydra.run.dir={tmp_path}/run"
        yield "Beside Bambi", {"command": "Bambi", "seconds": f"{theirs:.1f}", "ratio": ""}
        for words in (["backend=stan", BOSTON], [BOSTON]):
            own = seconds(command(*words, folder))
            cells = {"seconds": f"{own:.1f}", "ratio": ratio(theirs / own)}
            yield "Beside Bambi", {"command": " ".join(words)} | cells
        others = {
            "--help": command("--help"),
            "--cfg job": command("--cfg", "job"),
            "the default run: hmda_states, four backends": command(folder),
            "task=report, of that run": command("task=report", f"run={tmp_path}/run", f"{folder}2"),
            "task=export": command("task=export", f"{folder}3"),
            f"backend=stan {BOSTON} loo=true": command("backend=stan", BOSTON, "loo=true", folder),
            API: [sys.executable, "-c", API],
        }
        for name, arguments in others.items():
            yield "Others", {"command": name, "seconds": f"{seconds(arguments):.2f}"}

    tabulate(benchmark, measure)


def test_twenty_priors(benchmark, bambi, tmp_path):
    def measure():
        scales = list(map(str, np.geomspace(0.5, 50, 20).round(2)))
        process(command(BOSTON, "backend=numpyro", f"hydra.run.dir={tmp_path}/warm"))
        sweep = [f"model.prior.coef_scale={','.join(scales)}", f"hydra.sweep.dir={tmp_path}"]
        own, *_ = process(command("-m", BOSTON, "backend=numpyro", *sweep))
        jobs = [result_of(tmp_path / str(i))["backends"]["numpyro"] for i in range(len(scales))]
        theirs, _, printed = process([*bambi, *scales])
        lines = [line.split() for line in printed.splitlines() if line.startswith("ESS ")]
        for name, time, ess in (
            ("Bambi, in a loop", theirs, [float(value) for _, value in lines]),
            ("-m backend=numpyro, with reports", own, [job["min_ess"] for job in jobs]),
        ):
            yield (
                "A sweep of 20 prior scales",
                {
                    "command": name,
                    "seconds": f"{time:.0f}",
                    "median worst ESS": f"{median(ess):,.0f}",
                    "ratio": ratio(theirs / time),
                },
            )

    tabulate(benchmark, measure)
