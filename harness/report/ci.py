"""A run as JUnit XML and as Markdown, for CI systems."""

from harness.folders.notices import Case, escaped, suite
from harness.records.run import RunRecord
from harness.report import findings, speed_tables, tables
from harness.report.tables import TextTable


def junit(run: RunRecord) -> str:
    result = run.result
    cases: list[Case] = []
    for name, item in result["backends"].items():
        parity = {"passed": None, "failed": "failure"}.get(item["parity"]["state"], "skipped")
        cases.append((f"{name}: density parity", parity, item["parity"]["detail"]))
        outcome = {"ok": None, "failed": "error"}.get(item["status"], "failure")
        cases.append((f"{name}: convergence", outcome, item["error"] or " ".join(item["problems"])))
    cases += [("analyses", "error", message) for message in result.get("errors", ())]
    agreement = {"agree": None, None: "skipped"}.get(run.verdict, "failure")
    cases.append(
        ("agreement", agreement, " ".join([f"{tables.headline(run)}:", *result["explanation"]]))
    )
    return suite(result["model"], cases)


def markdown_table(table: TextTable) -> str:
    rule = [":--" if i in table.text else "--:" for i in range(len(table.columns))]
    rows = [map(escaped, table.columns), rule, *(map(escaped, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown(run: RunRecord) -> str:
    result = run.result
    parts = [f"## {escaped(result['model'])}: {tables.headline(run)}"]
    parts += map(escaped, [*result["explanation"], *tables.caveats(run), *result["notes"]])
    for table in filter(
        None,
        (
            tables.diagnostics(run),
            tables.gaps(run, 5),
            *tables.posterior(run, 30),
            findings.leave_one_out(run),
            speed_tables.speeds(run),
        ),
    ):
        parts += [f"### {table.title}", markdown_table(table), escaped(table.note)]
    return "\n\n".join(filter(None, parts)) + "\n"
