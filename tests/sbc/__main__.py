"""Measures calibration's error rates: `python -m tests.sbc ranks|fits|faults`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import harness
from harness.calibration.result import Calibration
from tests.sbc import chains, programs

SIMULATIONS = 200


def ranks():
    rng = np.random.default_rng(0)
    rates = chains.p_values(rng.integers(100, size=(10_000, SIMULATIONS)))
    print("uniform", [(level, np.mean(rates <= level)) for level in (0.01, 0.05)])
    for rho, studies in ((0.5, 500), (0.95, 100)):
        found = chains.ranks(rho, studies * SIMULATIONS, rng)
        rates = chains.p_values(found.reshape(-1, SIMULATIONS))
        print(rho, len(rates), [(level, np.mean(rates <= level)) for level in (0.01, 0.05)])


def _studies(result, size):
    """Cut one long study into independent short ones."""
    (series,) = result.series
    for start in range(0, series.simulations, size):
        own = {i: series.outcomes[start + i] for i in range(size)}
        yield Calibration("", [replace(series, simulations=size, outcomes=own)], result.options)


def fits():
    for backend, count in (("stan", 2000), ("emcee", 200)):
        result = harness.calibrate(
            programs.SPEC, programs.TABLE, backends=backend, simulations=count, false_alarm=0.05
        )
        verdicts = [study.verdict for study in _studies(result, 20)]
        print(*result.explanation, result.tests, sep="\n")
        print({verdict: verdicts.count(verdict) for verdict in set(verdicts)}, flush=True)


def faults():
    with tempfile.TemporaryDirectory() as folder:
        for name in ("right", *programs.FAULTS):
            result = harness.calibrate(
                programs.SPEC,
                programs.TABLE,
                backends=[],
                contenders=programs.written(Path(folder), name),
                simulations=SIMULATIONS,
            )
            print(result.verdict, *result.explanation, result.tests, sep="\n", flush=True)


if __name__ == "__main__":
    {"ranks": ranks, "fits": fits, "faults": faults}[sys.argv[1]]()
