"""The two studies beside programs written by hand

Each cell is the worst parameter's ESS per second: the median over five seeds, and the range. All
have four chains, on the same cores, in one run. Each peer keeps its library's defaults apart from
the metric or move that is named, and a library's first peer is its default. ≤ marks a peer that
mostly did not converge, whose speed is an upper bound. Bambi is set against our PyMC.
"""

import pandas as pd
import pytest

from tests.benchmarks.measuring import DRAWS, ours, peer, tabulate
from tests.benchmarks.peers import VARIANTS, data
from tests.support import COUNTS


@pytest.mark.parametrize("model", ["hmda_states", "boston_full_6"])
def test_study(benchmark, model):
    def measure():
        numbers = data.boston() if model == "boston_full_6" else data.hmda(pd.read_csv(COUNTS))
        own, peers = {}, {}
        for count in DRAWS:
            own[count], reference = ours(model, count)
        for library, variants in VARIANTS.items():
            peers |= {(library, v): peer(library, v, numbers, reference) for v in variants}
        for count in DRAWS:
            title = f"`{model}`, {count:,} draws a chain"
            pairs = [
                (f"{library}, {variant}", own[count][library.replace("bambi", "pymc")], each[count])
                for (library, variant), each in peers.items()
            ]
            best, rival = (max((p[i] for p in pairs), key=lambda s: s.median) for i in (1, 2))
            for name, mine, theirs in [*pairs, ("fastest of each", best, rival)]:
                cells = {"peer": name, "by hand": theirs, "harness": mine}
                yield title, {k: str(x) for k, x in cells.items()} | {"ratio": mine.over(theirs)}

    tabulate(benchmark, measure)
