"""report.html for one run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from harness.records.run import RunRecord
from harness.report import figures, findings, study_figures, tables
from harness.report.svg import Figure
from harness.report.tables import TextTable

_MEANINGS = {
    "agree": "The posteriors agree",
    "disagree": "The posteriors disagree",
    "inconclusive": "Inconclusive: agreement is not shown",
    "converged": "The fit converged",
    "unconverged": "The fit did not converge",
    "failed": "The fit failed",
}


@dataclass
class Section:
    title: str
    lines: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    legend: list[tuple[str, str]] = field(default_factory=list)
    figures: list[Figure | None] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    # Long tables, which start closed.
    folded: list[TextTable] = field(default_factory=list)
    programs: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any([*self.code, *self.figures, *self.tables, *self.programs])


def render(sections: list[Section], **top: Any) -> str:
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(template).render(sections=list(filter(None, sections)), **top)


def _study(run: RunRecord) -> list[Section]:
    found = run.analysis
    drawn: list[Figure | None] = (
        [study_figures.curves({"": found["curves"]})] if found.get("curves") else []
    )
    drawn += [study_figures.fitted(fitted)] if (fitted := found.get("fitted")) else []
    drawn += [
        *study_figures.forests(run),
        *(figures.overlay(run, label) for label in found.get("densities", ())),
    ]
    checks: list[Figure | None] = (
        [study_figures.prior_predictive({"simulated": prior})]
        if (prior := found.get("prior_predictive"))
        else []
    )
    checks += (
        [study_figures.predictive(found["posterior_predictive"])]
        if "rows" in found.get("posterior_predictive", ())
        else []
    )
    results = [findings.effects(run), findings.coefficients(run), findings.fit_statistics(run)]
    by_group = [
        findings.unpooled(run, name, own) for name, own in found.get("unpooled", {}).items() if own
    ]
    return [
        Section("Results", figures=drawn, tables=results, folded=by_group),
        Section(
            "Model checks",
            figures=checks,
            tables=[findings.sensitivity(run), findings.predictive(run), findings.descriptive(run)],
        ),
    ]


def run_page(run: RunRecord) -> str:
    result, legend = run.result, figures.legend(figures.colours(run), run)
    data = (
        [f"Data: {result['data']['source']}, {result['data']['rows']:,} rows."]
        if result["data"]
        else []
    )
    programs = {
        name: run.files[item["program"]].decode()
        for name, item in result["backends"].items()
        if item["program"]
    }
    for name, item in result["backends"].items():
        if whitened := run.files.get((item["program"] or "").replace(".", "_whitened.")):
            programs[f"{name}, in the whitened coordinates that it sampled"] = whitened.decode()
    versions = {
        name: x
        for item in result["backends"].values()
        for name, x in item.get("versions", {}).items()
    }
    sections = [
        Section(
            "Model",
            data,
            result["spec"]["likelihood"] if result["spec"] else [],
            tables=[tables.columns_read(run), tables.priors(run)],
        ),
        Section(
            "Posteriors",
            legend=legend,
            figures=[*figures.overlays(run)],
            tables=[tables.estimates(run, 60, detailed=True)],
        ),
        Section(
            "Agreement",
            tables.caveats(run),
            figures=[figures.worst_gaps(run)],
            tables=[tables.gaps(run, 10)],
        ),
        Section(
            "Speed", figures=[figures.phases(run)], tables=[tables.speeds(run), tables.costs(run)]
        ),
        Section(
            "Diagnostics",
            ["Each trace is of the parameter that mixed most slowly."],
            figures=[*figures.traces(run)],
            tables=[tables.diagnostics(run)],
        ),
        Section("Programs", programs=programs),
        *_study(run),
    ]
    footer = [
        f"ppl-harness {result['versions']['ppl-harness']}",
        f"seed {result['settings']['seed']}",
        *(f"{name} {x}" for name, x in versions.items()),
    ]
    return render(
        sections,
        title=result["title"],
        status=run.exit_status,
        headline=_MEANINGS[tables.headline(run)],
        explanation=result["explanation"],
        notes=result["notes"],
        footer=" · ".join(footer),
    )
