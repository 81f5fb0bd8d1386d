"""Writes a page in results/ for each benchmark module that ran, headed by its docstring."""

import os
from collections import defaultdict

from harness.report.ci import markdown_table
from harness.report.tables import TextTable
from tests.support import ROOT


def pytest_benchmark_group_stats(config, benchmarks, group_by):
    pages = defaultdict(lambda: defaultdict(list))
    for benchmark in benchmarks:
        for title, row in benchmark["extra_info"].get("rows", ()):
            pages[benchmark["fullname"].partition("::")[0]][title].append(row)
    chosen = "".join(f"{key}={os.environ[key]} " for key in ("DRAWS", "SEEDS") if key in os.environ)
    for path, tables in pages.items():
        command = f"{chosen}uv run --group benchmark pytest -o addopts= {path}"
        parts = ["# " + (ROOT / path).read_text().split('"""')[1].strip()]
        parts.append(f"Written by `{command}`, on {os.cpu_count()} cores.")
        for title, rows in tables.items():
            cells = [list(map(str, row.values())) for row in rows]
            parts += [f"## {title}", markdown_table(TextTable("", list(rows[0]), cells))]
        name = path.rpartition("test_")[2].removesuffix(".py")
        (ROOT / "results" / f"{name}.md").write_text("\n\n".join(parts) + "\n")
