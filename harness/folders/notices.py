"""JUnit XML and Markdown, for CI systems, with a user's text kept as text."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

# A test's name, its outcome (None for a pass) and a message.
type Case = tuple[str, str | None, str]


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~$@!])", r"\\\1", " ".join(_printable(text).split()))


def suite(title: str, cases: Sequence[Case]) -> str:
    outcomes = [outcome for _, outcome, _ in cases]
    counts = {
        key: str(outcomes.count(kind))
        for key, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped"))
    }
    root, title = ElementTree.Element("testsuites"), _printable(title)
    tests = ElementTree.SubElement(root, "testsuite", counts, name=title, tests=str(len(cases)))
    for name, outcome, message in cases:
        case = ElementTree.SubElement(tests, "testcase", classname=title, name=name)
        if outcome:
            ElementTree.SubElement(case, outcome, message=_printable(message))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def of_failure(reason: str) -> dict[str, str]:
    """Return the files that CI reads, for a rerun that has no result."""
    parts = ["## The run failed", escaped(reason), "The other files here are an earlier run's."]
    return {
        "junit.xml": suite("ppl-harness", [("run", "error", reason)]),
        "summary.md": "\n\n".join(parts) + "\n",
    }
