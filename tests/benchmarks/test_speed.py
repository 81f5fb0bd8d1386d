"""The harness beside programs written by hand

Four chains on the same cores, in one run. Preconditioning and warm-up count, and compiling does
not. Each peer keeps its library's defaults apart from the named metric or move; its first variant
is the default. An unconverged peer's speed is an upper bound.
"""

import json
import os
import subprocess
import sys

import pytest

import harness
from tests.support import BACKENDS, QUICK, ROOT

MODELS = {"hmda_states": "hmda", "boston_full_6": "boston"}
DRAWS = os.environ.get("DRAWS", "1000,5000").split(",")
SEEDS = int(os.environ.get("SEEDS", "5"))
PEERS = {
    "stan": ("diag", "dense"),
    "numpyro": ("diag", "dense"),
    "pymc": ("diag", "low_rank"),
    "emcee": ("stretch", "de"),
    "bambi": ("diag",),
}
pytestmark = [
    pytest.mark.parametrize("draws", list(map(int, DRAWS))),
    pytest.mark.parametrize("model", MODELS),
]


def measure(benchmark, fit, **labels):
    """Call `fit` with each seed. pytest-benchmark times the calls, and keeps their speeds."""
    fits = []
    benchmark.pedantic(lambda: fits.append(fit(len(fits))), rounds=SEEDS)
    benchmark.extra_info |= labels | {
        "speeds": [f["speed"] for f in fits],
        "converged": all(f["converged"] for f in fits),
    }


@pytest.mark.parametrize("backend", BACKENDS)
def test_harness(benchmark, model, draws, backend):
    def fit(seed):
        run = harness.fit(model, backend=backend, seed=seed, sampler={"draws": draws}, **QUICK)
        item = run.result["backends"][backend]
        return {"speed": item["speed"], "converged": item["status"] == "ok"}

    fit(SEEDS)
    measure(benchmark, fit, model=model, draws=draws, library=backend, variant="harness")


@pytest.mark.parametrize(
    ("library", "variant"), [(k, variant) for k, each in PEERS.items() for variant in each]
)
def test_peer(benchmark, model, draws, library, variant):
    if library == "bambi" and model == "hmda_states":
        pytest.skip("the Bambi peer is written for the regression only")
    command = [sys.executable, "-m", "tests.benchmarks.peers", library, MODELS[model], variant]
    environment = os.environ | {"DRAWS": str(draws), "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        assert peer.stdout.readline() == "ready\n"

        def fit(seed):
            print(seed, draws, file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        measure(benchmark, fit, model=model, draws=draws, library=library, variant=variant)
