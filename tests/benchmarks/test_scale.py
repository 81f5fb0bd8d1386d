"""Long tables, many groups and many draws

The tables are generated, by `tests/benchmarks/models.py`. Speeds are as in [speed.md](speed.md),
but from one seed, at 1,000 draws a chain. Memory is the most that a process held.
"""

from statistics import median

import harness
from tests.benchmarks.measuring import Speeds, ours, peer, process, ratio, tabulate
from tests.benchmarks.models import grouped_counts, long_table
from tests.benchmarks.peers import data
from tests.support import QUICK, command, result_of, rows

LOGIT = {"formula": "yes ~ " + " + ".join(f"x{i}" for i in range(20)), "family": "bernoulli"}
COLLAPSING = {
    "normal": "amount ~ x0 + x1 + x2 + f + (1 | g)",
    "bernoulli": "yes ~ f + (1 | g)",
    "negative_binomial": "visits ~ f + factor(g)",
}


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


def test_ten_times_the_size(benchmark, tmp_path):
    def cost(table, *arguments):
        if table is not None:
            table.to_csv(path := tmp_path / "table.csv", index=False)
            arguments = (*arguments, f"model.data={path}")
        seconds, megabytes, _ = process(command(*arguments, f"hydra.run.dir={tmp_path}/run"))
        fits = result_of(tmp_path / "run")["backends"].values()
        compiling = sum(fit["seconds"]["compile"] for fit in fits if fit["compiled"])
        return seconds - compiling, megabytes

    def formula(text, family):
        return "backend=emcee", "model=formula", f'model.formula="{text}"', f"model.family={family}"

    def measure():
        cases = {
            "100,000 rows, normal": lambda k: cost(
                long_table(100_000 * k, 3), *formula(COLLAPSING["normal"], "normal")
            ),
            "10,000 rows, logit": lambda k: cost(
                long_table(10_000 * k, 3), *formula("yes ~ x0 + x1 + x2", "bernoulli")
            ),
            "300 groups": lambda k: cost(
                grouped_counts(300 * k), "backend=numpyro", "sampler.draws=1500"
            ),
            "5,000 draws a chain": lambda k: cost(
                None, "backend=stan", f"sampler.draws={5000 * k}"
            ),
        }
        for name, case in cases.items():
            small, large = case(1), case(10)
            yield (
                "Ten times the size: the whole command, with its report, less any compiling",
                {
                    "from": name,
                    "seconds": f"{small[0]:.1f} to {large[0]:.1f}",
                    "MB": f"{small[1]:,.0f} to {large[1]:,.0f}",
                },
            )

    tabulate(benchmark, measure)
