"""Times task=predict on a million rows of a CSV file: python -m tests.prediction.million"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import harness
from harness.folders.writing import to_long_csv
from tests.support import QUICK, command

FORMULA = "y ~ x + z + arm + (x | g)"


def table(count, groups, rng):
    x, z, g = rng.normal(size=count), rng.normal(size=count), rng.integers(groups, size=count)
    y = rng.poisson(np.exp(1 + 0.3 * x + 0.5 * np.sin(g) + 0.2 * np.cos(g) * x))
    arm = rng.choice(list("abcdefghij"), count)
    return pd.DataFrame({"y": y, "x": x.round(6), "z": z.round(6), "arm": arm, "g": g})


def main(families):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "new.csv").write_bytes(to_long_csv(table(1_000_000, 200, rng)))
        for family in families:
            config = {"formula": FORMULA, "family": family}
            harness.fit(config, table(1000, 100, rng), output=Path(folder, "run"), **QUICK)
            words = command("task=predict", "run=run", "predict.data=new.csv", "hydra.run.dir=out")
            start = time.perf_counter()
            with subprocess.Popen(words, cwd=folder) as process:
                usage = os.wait4(process.pid, 0)[2]
            print(
                f"{family}: {time.perf_counter() - start:.0f} s,"
                f" {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["normal", "poisson"])
