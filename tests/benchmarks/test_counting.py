"""Counting a national HMDA file

A generated file of 14 million rows and 45 columns, like the 2007-17 codes layout. Each side is one
whole process; pandas only reads the three columns, and counts nothing.
"""

import sys

import numpy as np
import pandas as pd

from harness.mortgages.hmda import STATES
from tests.benchmarks.measuring import process, ratio
from tests.support import command

COLUMNS = ["action_taken", "applicant_race_1", "state_code"]


def test_fourteen_million_rows(benchmark, tmp_path):
    rng, rows, path = np.random.default_rng(0), 100_000, tmp_path / "lar.csv"
    frame = pd.DataFrame(
        {f"other_{i}": rng.integers(10 ** (1 + i % 4), size=rows) for i in range(42)}
    )
    for at, name, values in zip(
        (9, 16, 11), COLUMNS, (range(1, 9), range(1, 8), list(STATES)), strict=True
    ):
        frame.insert(at, name, rng.choice(values, rows))
    block = frame.to_csv(index=False, header=False)
    with path.open("w") as file:
        file.writelines([",".join(frame) + "\n", *[block] * 140])
    arguments = command("task=count_hmda", f"hmda.files={path}", f"hydra.run.dir={tmp_path}")
    ours = benchmark.pedantic(process, (arguments,), rounds=1)
    theirs = process(
        [sys.executable, "-c", f"import pandas; pandas.read_csv('{path}', usecols={COLUMNS})"]
    )
    path.unlink()
    counted = frame["action_taken"].le(3) & frame["applicant_race_1"].isin([3, 5])
    assert pd.read_csv(tmp_path / "counts.csv")["n"].sum() == 140 * counted.sum()
    benchmark.extra_info["rows"] = [
        (
            "Beside pandas",
            {"command": name, "seconds": f"{time:.1f}", "MB": f"{size:,.0f}"}
            | {"ratio": ratio(theirs[0] / time)},
        )
        for name, (time, size, _) in (("read_csv with usecols", theirs), ("task=count_hmda", ours))
    ]
