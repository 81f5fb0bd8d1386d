"""Measures how often the verdict is right, and writes results/calibration.md."""

import argparse
import statistics
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from threadpoolctl import threadpool_limits

import harness
from harness.report.ci import markdown_table
from harness.report.tables import TextTable
from harness.system.cores import available_cores
from tests.calibration import known, synthetic
from tests.support import QUICK, ROOT

WORDS = ("agree", "inconclusive", "disagree")


def real(seed, name):
    run = harness.compare(name, overrides={"analysis": None}, seed=seed, cores=1, **QUICK)
    if run.verdict != "agree":
        print(name, seed, *run.result["explanation"], flush=True)
    return run.verdict, [
        item["chains"] * item["draws"] for item in run.result["backends"].values() if item["draws"]
    ]


def simulated(seed, size, fault, count):
    with threadpool_limits(1):
        return synthetic.trial(seed, size, fault, count).word, []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="for each real model")
    parser.add_argument(
        "--trials", type=int, default=2000, help="of synthetic chains with no fault"
    )
    parser.add_argument("--known", type=int, default=540, help="problems solved by quadrature")
    options = parser.parse_args()
    cases = [
        (
            "synthetic: 10 parameters, 2 contenders, no fault",
            partial(simulated, size=10, fault=None, count=2),
            options.trials,
        )
    ]
    cases += [
        (
            "synthetic: 100 parameters, 4 contenders, no fault",
            partial(simulated, size=100, fault=None, count=4),
            options.trials // 100,
        )
    ]
    titles = {
        "mean": "one mean off by 0.2 sd",
        "sd": "one sd off by 20%",
        "correlation": "one correlation off by 0.25",
    }
    cases += [
        (
            f"synthetic: 100 parameters, 2 contenders, {title}",
            partial(simulated, size=100, fault=fault, count=2),
            options.trials // 20,
        )
        for fault, title in titles.items()
    ]
    cases += [
        (f"{name}, four real backends", partial(real, name=name), options.seeds)
        for name in ("hmda_states", "boston_full_6")
    ]
    rows = []
    with ProcessPoolExecutor(available_cores()) as pool:
        for title, trial, count in filter(lambda case: case[2], cases):
            verdicts, draws = zip(*pool.map(trial, range(count)), strict=True)
            tally, sizes = Counter(verdicts), [size for each in draws for size in each]
            rows.append(
                [
                    title,
                    f"{count:,}",
                    *(f"{tally[word]:,}" for word in WORDS),
                    f"{statistics.median(sizes):,.0f}" if sizes else "",
                ]
            )
            print(*rows[-1], sep=" | ", flush=True)
        against_quadrature = known.section(pool, options.known)
    table = markdown_table(TextTable("", ["case", "runs", *WORDS, "median draws a backend"], rows))
    command = " ".join(["uv run python -m tests.calibration", *sys.argv[1:]])
    method = (
        f"Written by `{command}`, at default settings, with seeds from 0."
        " Synthetic\ncontenders are four AR(1) chains, with an autocorrelation drawn from -0.2 to"
        " 0.6, put through the\nsame rounds and checks as real ones."
    )
    (ROOT / "results").mkdir(exist_ok=True)
    (ROOT / "results/calibration.md").write_text(
        f"# How often the verdict is right\n\n{method}\n\n{table}\n\n{against_quadrature}"
    )


if __name__ == "__main__":
    main()
