"""A run as JUnit XML and as Markdown, for CI systems."""

import re
from xml.etree import ElementTree

from harness.report import tables
from harness.report.tables import Table
from harness.store import Run


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", "?", text)


def junit(run: Run) -> str:
    result = run.result
    # Each case: its name, its outcome (None for a pass) and a message.
    cases: list[tuple[str, str | None, str]] = []
    for name, item in result["backends"].items():
        parity = {"passed": None, "failed": "failure"}.get(item["parity"]["state"], "skipped")
        cases.append((f"{name}: density parity", parity, item["parity"]["detail"]))
        outcome = {"ok": None, "failed": "error"}.get(item["status"], "failure")
        cases.append((f"{name}: convergence", outcome, item["error"] or " ".join(item["problems"])))
    agreement = {"agree": None, None: "skipped"}.get(run.verdict, "failure")
    cases.append(
        ("agreement", agreement, " ".join([f"{tables.headline(run)}:", *result["explanation"]]))
    )
    outcomes = [outcome for _, outcome, _ in cases]
    counts = {
        key: str(outcomes.count(kind))
        for key, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped"))
    }
    root, model = ElementTree.Element("testsuites"), _printable(result["model"])
    suite = ElementTree.SubElement(root, "testsuite", counts, name=model, tests=str(len(cases)))
    for name, outcome, message in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=model, name=name)
        if outcome:
            ElementTree.SubElement(case, outcome, message=_printable(message))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~$@!])", r"\\\1", " ".join(_printable(text).split()))


def markdown_table(table: Table) -> str:
    rule = [":--" if i in table.text else "--:" for i in range(len(table.columns))]
    rows = [map(_escaped, table.columns), rule, *(map(_escaped, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown(run: Run) -> str:
    result = run.result
    parts = [f"## {_escaped(result['model'])}: {tables.headline(run)}"]
    parts += map(_escaped, [*result["explanation"], *tables.caveats(run), *result["notes"]])
    for table in filter(
        None,
        (
            tables.diagnostics(run),
            tables.gaps(run, 5),
            tables.estimates(run, 30),
            tables.speeds(run),
        ),
    ):
        parts += [f"### {table.title}", markdown_table(table), _escaped(table.note)]
    return "\n\n".join(filter(None, parts)) + "\n"
