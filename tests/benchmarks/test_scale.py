"""Long tables and many groups

The tables are generated, by `tests/benchmarks/models.py`. Speeds are as in [speed.md](speed.md),
but from one seed, at 1,000 draws a chain. A worker's memory is the most that it held in this fit
or an earlier one. CmdStan's chains are processes of their own, and are not counted.
"""

from statistics import median

import harness
from tests.benchmarks.measuring import Speeds, ours, peer, ratio, tabulate
from tests.benchmarks.models import COLLAPSING, grouped_counts, long_table
from tests.benchmarks.peers import data
from tests.support import QUICK, rows

LOGIT = {"formula": "yes ~ " + " + ".join(f"x{i}" for i in range(20)), "family": "bernoulli"}


def test_a_million_rows(benchmark):
    def seconds(config, frame):
        settings = {"backend": "numpyro", "sampler": {"draws": 1000}, **QUICK}
        runs = [harness.fit(config, frame, seed=seed, **settings) for seed in range(3)]
        assert not any(run.exit_status for run in runs)
        each = [run.result["backends"]["numpyro"]["seconds"] for run in runs]
        return [median(item[phase] for item in each) for phase in ("prepare", "sample")]

    def measure():
        frames = [long_table(count, 3) for count in (10_000, 1_000_000)]
        for family, formula in COLLAPSING.items():
            small, large = (seconds({"formula": formula, "family": family}, x) for x in frames)
            yield (
                "Rows that collapse: seconds to prepare + sample, in NumPyro (three seeds)",
                {
                    "model": f"{formula} ({family})",
                    "10,000 rows": "{:.2f} + {:.2f}".format(*small),
                    "1,000,000 rows": "{:.2f} + {:.2f}".format(*large),
                    "ratio of sampling": ratio(large[1] / small[1]),
                },
            )

    tabulate(benchmark, measure)


def test_a_long_logit(benchmark):
    def measure():
        frame = long_table(200_000)
        own, reference = ours(LOGIT, 1000, frame, seeds=1)
        rival = peer("pymc", "low_rank", data.regression(LOGIT, frame), reference, [1000], 1)[1000]
        for name, mine in own.items():
            yield (
                "A logit on 200,000 rows and 20 columns, beside nutpie's low-rank adaptation",
                {
                    "backend": name,
                    "harness": str(mine),
                    "by hand": str(rival),
                    "ratio": mine.over(rival),
                    "worker's MB": f"{mine.megabytes:,.0f}",
                },
            )

    tabulate(benchmark, measure)


def test_three_thousand_groups(benchmark):
    def measure():
        counts = grouped_counts(3000)
        run = harness.compare("hmda_states", counts, backends=["stan", "numpyro", "pymc"])
        run.assert_agree()
        for name, item in run.result["backends"].items():
            mine = Speeds([item["speed"]])
            default = peer(name, "diag", data.hmda(counts), rows(run), [1000], 1)[1000]
            yield (
                "3,000 groups, drawn until they `agree`, beside each library's defaults",
                {
                    "backend": name,
                    "draws a chain": f"{item['draws']:,}",
                    "seconds": f"{item['seconds']['sample']:.0f}",
                    "harness": str(mine),
                    "by hand": str(default),
                    "ratio": mine.over(default),
                    "worker's MB": f"{item['peak_megabytes']:,.0f}",
                },
            )

    tabulate(benchmark, measure)
