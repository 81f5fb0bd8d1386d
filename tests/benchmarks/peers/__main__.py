"""Programs written by hand in each library, as a competent user would.

`python -m tests.benchmarks.peers LIBRARY VARIANT DATA` answers each line "SEED DRAWS" on its input
with the fit's speed. As for the harness, neither compiling nor conversion to ArviZ is timed.

Each library's `build` returns a function of the number of draws, which compiles and returns a
function of the seed. That samples, and returns a function that gives the draws. The
coefficients come first, so that the benchmark can see that the posterior is the harness's.
"""

import json
import os
import pickle
import sys
import time
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np

from harness.agreement.diagnostics import diagnose


def serve(library, variant, path):
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    data = pickle.loads(Path(path).read_bytes())
    sampler = cache(import_module(f"{__package__}.with_{library}").build(data, variant))
    for line in sys.stdin:
        seed, count = map(int, line.split())
        sample, started = sampler(count), time.perf_counter()
        extract = sample(seed)
        seconds, draws = time.perf_counter() - started, extract()
        coupled = draws.ndim == 4
        found = diagnose(np.moveaxis(draws if coupled else draws[:, None], -1, 0), coupled, 2)
        ess = float(np.minimum(found.ess_bulk, found.ess_tail).min())
        answer = {
            "speed": ess / seconds,
            "converged": bool(found.rhat.max() <= 1.01 and ess >= 400),
            "means": found.mean[: data["K"]].tolist(),
            "errors": found.mcse_mean[: data["K"]].tolist(),
        }
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    serve(*sys.argv[1:])
