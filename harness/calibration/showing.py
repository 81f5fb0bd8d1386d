"""A calibration as a page of ECDF difference plots, and as files for CI."""

from functools import cache

import numpy as np

from harness.agreement.verdict import FAILED, OK
from harness.calibration.result import Calibration, RankTest
from harness.calibration.simulation import LOG_LIKELIHOOD
from harness.calibration.uniformity import DRAWS, SHARES, Uniformity, counts_of
from harness.folders.notices import Case, escaped, suite
from harness.report import ci, svg
from harness.report.page import Section, render
from harness.report.tables import TextTable

# For each contender.
MAX_PLOTS = 12
_HEADLINES = {
    "calibrated": "Calibrated: the ranks pass as uniform",
    "miscalibrated": "Miscalibrated: the ranks are not uniform",
    "inconclusive": "Inconclusive: too many simulations have no ranks",
}
_READING = (
    f"Each true value is ranked among {DRAWS} posterior draws. A plot shows the share of ranks up"
    " to each point, less the share that uniform ranks would have, and fails if the line leaves"
    " the band. A hump means draws that are too high, and a dip too low. A hump and then a dip"
    " means too narrow, and the reverse too wide."
)
_band = cache(Uniformity.band)


def overview(result: Calibration) -> TextTable:
    statuses = ("ok", "unconverged", "failed", "undrawn")
    rows = []
    for series in result.series:
        tests = result.checks[series.name]
        counts = [len(series.having(status)) for status in statuses]
        counts += [len(tests), sum(test.has_failed for test in tests)]
        worst = f"{tests[0].quantity}, {tests[0].p_text}" if tests else "-"
        rows.append([series.name, *(f"{count:,}" for count in counts), worst])
    columns = ["", "ranked", *statuses[1:], "quantities", "not uniform", "worst"]
    return TextTable("Simulations", columns, rows, text=(0, len(columns) - 1))


def _plot(test: RankTest) -> svg.Figure:
    count, (least, most) = len(test.ranks), _band(test.law, test.level)
    # Ranks that are unknown may make up for a count that is too low.
    counts = (counts_of(test.ranks), least - (test.law.count - count), most)
    line, low, high = (np.pad(x / count - SHARES, 1) for x in counts)
    x = np.concatenate([[0], SHARES, [1]])
    chart = svg.Chart((0, 1), svg.extent(line, low, high), labels=("rank", "ECDF difference"))
    chart.band(x, low, high, svg.GREY)
    chart.line(x, line, svg.ORANGE if test.has_failed else svg.BLUE)
    outcome = f"Fails: {test.symptom}" if test.has_failed else "Passes"
    return chart.figure(test.quantity, note=f"{outcome}. {test.p_text}; limit {test.level:.2g}.")


def _section(name: str, tests: list[RankTest]) -> Section:
    shown = sorted(tests, key=lambda test: test.quantity != LOG_LIKELIHOOD)[:MAX_PLOTS]
    lines = [f"The nearest to failing, of {len(tests):,} quantities."] * (len(tests) > MAX_PLOTS)
    return Section(name, lines, figures=[*map(_plot, shown)])


def page(result: Calibration) -> str:
    priors = ["The priors stayed as below, also those that were scaled to the real data."]
    return render(
        [
            Section("Simulations", [_READING], tables=[overview(result)]),
            *(_section(name, tests) for name, tests in result.checks.items()),
            Section("Priors", priors, list(result.priors)),
        ],
        title=f"Calibration: {result.title}",
        status=result.exit_status,
        headline=_HEADLINES[result.verdict],
        explanation=result.explanation,
    )


def junit(result: Calibration) -> str:
    cases: list[Case] = []
    for series in result.series:
        (status, losses), tests = result.losses(series), result.checks[series.name]
        outcome = {OK: None, FAILED: "error"}.get(status, "failure")
        cases.append((f"{series.name}: fits", outcome, losses))
        outcome = "skipped" if not tests else "failure" if tests[0].has_failed else None
        cases.append((f"{series.name}: ranks", outcome, result.finding(series.name)))
    return suite(result.title, [*cases, *(("run", "error", error) for error in result.errors)])


def markdown(result: Calibration) -> str:
    parts = [f"## {escaped(result.title)}: {result.verdict}", *map(escaped, result.explanation)]
    return "\n\n".join([*parts, ci.markdown_table(overview(result))]) + "\n"
