"""Measures the harness and the peers, and lays their speeds out."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np

import harness
from harness.agreement import equivalence
from harness.report.tables import number
from harness.settings import Margins
from tests.support import BACKENDS, QUICK, ROOT, rows

DRAWS = [int(count) for count in os.environ.get("DRAWS", "1000,5000").split(",")]
SEEDS = int(os.environ.get("SEEDS", "5"))
# A child inherits its parent's peak memory, so each command is started from a small process.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.STDOUT, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr)
"""


@dataclass
class Speeds:
    """One sampler's speed with each seed. An unsound fit of ours has none, and counts as 0."""

    each: list[float] = field(default_factory=list)
    unsound: int = 0
    megabytes: float = 0

    def add(self, speed, is_sound):
        self.each.append(speed)
        self.unsound += not is_sound

    @property
    def median(self):
        return median(self.each)

    @property
    def is_bound(self):
        return 2 * self.unsound > len(self.each)

    def __str__(self):
        spread = f" ({number(min(self.each))} to {number(max(self.each))})" * (len(self.each) > 1)
        return f"{'≤ ' * self.is_bound}{number(self.median)}{spread}"

    def over(self, peer):
        return f"{'≥ ' * peer.is_bound}{ratio(self.median / peer.median)}"


def ratio(value):
    return f"{value:,.{int(value < 20)}f}x"


def ours(model, draws, frame=None, backends=BACKENDS, seeds=SEEDS):
    """Return each backend's speeds, and one summary for the peers to be checked against."""
    speeds = {name: Speeds() for name in backends}
    for seed in range(seeds):
        runs = {}
        for name in backends:
            # emcee's draws are not a NUTS chain's, so it goes on until its ESS is like theirs.
            size = {"check": {"min_ess": 1.6 * draws}} if name == "emcee" else {}
            sampler = {"draws": None if size else draws}
            runs[name] = harness.fit(
                model, frame, backend=name, seed=seed, sampler=sampler, **size, **QUICK
            )
        sound = {name: run.posterior(name) for name, run in runs.items() if not run.exit_status}
        outside = equivalence.compare(sound, Margins(), 1, seed).having("outside")
        for name, run in runs.items():
            item = run.result["backends"][name]
            counts = name in sound and not any(name in (gap.first, gap.second) for gap in outside)
            speeds[name].add(item["speed"] if counts else 0.0, True)
            speeds[name].megabytes = item["peak_megabytes"]
    return speeds, rows(runs[backends[0]])


def peer(library, variant, data, reference, draws=DRAWS, seeds=SEEDS):
    """Return a peer's speeds at each number of draws."""
    speeds, expected = {count: Speeds() for count in draws}, reference.loc[list(data["labels"])]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "data.pickle").write_bytes(pickle.dumps(data | {"folder": folder}))
        answers = subprocess.run(
            [sys.executable, "-m", "tests.benchmarks.peers", library, variant, path],
            input="".join(f"{seed} {count}\n" for count in draws for seed in range(seeds)),
            # As in the harness's workers, the chains have the cores to themselves.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": folder},
            cwd=ROOT,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    for count, line in zip(np.repeat(draws, seeds), answers.stdout.splitlines(), strict=True):
        found = json.loads(line)
        speeds[count].add(found["speed"], found["converged"])
        errors = np.hypot(found["errors"], expected["mcse_mean"])
        assert not found["converged"] or (abs(found["means"] - expected["mean"]) < 6 * errors).all()
    print(data["model"], library, variant, *map(str, speeds.values()), flush=True)
    return speeds


def process(arguments):
    """Run a command, and return its seconds, its peak megabytes and what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", METER, *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    seconds, kilobytes = map(float, done.stderr.split())
    return seconds, kilobytes / 1024, done.stdout


def tabulate(benchmark, measure):
    """Run `measure` under pytest-benchmark. It yields (title, {column: cell}) for each row."""
    benchmark.extra_info["rows"] = benchmark.pedantic(lambda: list(measure()), rounds=1)
