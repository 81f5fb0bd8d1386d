"""A sweep beside a loop of Bambi fits

Twenty values of `coef_scale` on `boston_full_6`, each side as one whole process with warm caches.
Bambi keeps its defaults, with which it kept one of the two cores busy.
"""

import subprocess
import sys
import time

import numpy as np

from tests.support import ROOT, command, result_of

SCALES = np.geomspace(0.5, 50, 20).round(2).tolist()
LOOP = """
import sys
import arviz
from tests.benchmarks.peers.__main__ import bambi_model

for scale in map(float, sys.argv[1:]):
    fit = bambi_model(scale).fit(chains=4, progressbar=False, random_seed=0)
    print("ESS", arviz.summary(fit)[["ess_bulk", "ess_tail"]].min(axis=None))
"""


def timed(arguments):
    started = time.perf_counter()
    done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True)
    return time.perf_counter() - started, done.stdout


def test_twenty_priors(benchmark, tmp_path):
    def sweep(scales, folder):
        values = ",".join(map(str, scales))
        return timed(
            command(
                "-m",
                "model=boston_full_6",
                "backend=numpyro",
                f"model.prior.coef_scale={values}",
                f"hydra.sweep.dir={folder}",
            )
        )

    def loop(scales):
        return timed([sys.executable, "-c", LOOP, *map(str, scales)])

    sweep(SCALES[:1], tmp_path / "warm")
    loop(SCALES[:1])
    ours, _ = benchmark.pedantic(sweep, (SCALES, tmp_path / "timed"), rounds=1)
    theirs, printed = loop(SCALES)
    jobs = [result_of(tmp_path / f"timed/{i}")["backends"]["numpyro"] for i in range(len(SCALES))]
    assert not any(job["compiled"] for job in jobs)
    their_ess = [float(line.split()[1]) for line in printed.splitlines() if line.startswith("ESS")]
    benchmark.extra_info["rows"] = [
        [
            "harness, NumPyro, with reports",
            f"{ours:.0f} s; median worst ESS {np.median([job['min_ess'] for job in jobs]):,.0f}",
        ],
        ["Bambi", f"{theirs:.0f} s; median worst ESS {np.median(their_ess):,.0f}"],
        ["ratio", f"{theirs / ours:.1f}x"],
    ]
