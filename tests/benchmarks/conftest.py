"""Writes a table in results/ for each benchmark module that ran."""

import os
import statistics
from collections import defaultdict

from harness.report.ci import markdown_table
from harness.report.tables import Table, number
from tests.support import ROOT


def _speeds(records):
    """A row for each sampler, with its speed as a ratio to the harness on the same library."""
    ours = {
        (r["model"], r["draws"], r["library"]): statistics.median(r["speeds"])
        for r in records
        if r["variant"] == "harness"
    }
    rows = []
    for r in sorted(
        records, key=lambda r: (r["model"], r["draws"], r["library"], r["variant"] != "harness")
    ):
        median, own = (
            statistics.median(r["speeds"]),
            ours.get((r["model"], r["draws"], r["library"].replace("bambi", "pymc"))),
        )
        spread = f" ({number(min(r['speeds']))} to {number(max(r['speeds']))})" * (
            len(r["speeds"]) > 1
        )
        speed = f"{'' if r['converged'] else 'at most '}{number(median)}{spread}"
        is_ours = r["variant"] == "harness"
        ratio = f"{own / median:.1f}x" if own and not is_ours else ""
        rows.append(
            [
                r["model"],
                f"{r['draws']:,}",
                r["library"],
                r["variant"],
                "unconverged" if is_ours and not r["converged"] else speed,
                str(len(r["speeds"])),
                ratio,
            ]
        )
    return Table(
        "",
        ["model", "draws", "library", "sampler", "ESS/s: median (range)", "seeds", "harness is"],
        rows,
        text=(0, 2, 3),
    )


def _figures(records):
    return Table(
        "", ["measure", "figure"], [row for r in records for row in r["rows"]], text=(0, 1)
    )


def pytest_benchmark_group_stats(config, benchmarks, group_by):
    by_module = defaultdict(list)
    for benchmark in benchmarks:
        by_module[benchmark["fullname"].partition("::")[0]].append(benchmark["extra_info"])
    for path, records in by_module.items():
        name = path.rpartition("test_")[2].removesuffix(".py")
        method = (ROOT / path).read_text().split('"""')[1].strip()
        chosen = "".join(
            f"{key}={os.environ[key]} "
            for key in ("DRAWS", "SEEDS")
            if key in os.environ and "speeds" in records[0]
        )
        command = f"{chosen}uv run --group benchmark pytest -o addopts= {path}"
        table = markdown_table((_speeds if "speeds" in records[0] else _figures)(records))
        machine = f"{os.cpu_count()} cores"
        (ROOT / "results" / f"{name}.md").write_text(
            f"# {method}\n\nWritten by `{command}`, on {machine}.\n\n{table}\n"
        )
