"""report.html for one run, and what a notebook shows of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from harness.records.run import RunRecord
from harness.report import figures, findings, programs, speed_tables, study_figures, tables
from harness.report.programs import Listing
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
    # These come before the other figures. The legend is that of the overlays.
    leading: list[TextTable] = field(default_factory=list)
    overlays: list[Figure] = field(default_factory=list)
    programs: list[Listing] = field(default_factory=list)
    tuned: list[Listing] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any([*self.code, *self.figures, *self.leading, *self.tables, *self.programs])


def _filled(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)


def render(sections: list[Section], **top: Any) -> str:
    shown = list(filter(None, sections))
    return _filled("page.html", sections=shown, highlighting=programs.STYLE, **top)


def _top(run: RunRecord) -> dict[str, Any]:
    return {
        "title": run.result["title"],
        "status": run.exit_status,
        "headline": _MEANINGS[tables.headline(run)],
        "explanation": run.result["explanation"],
        "notes": run.result["notes"],
    }


def in_notebook(run: RunRecord) -> str:
    shown = [*tables.posterior(run, 30), findings.effects(run), findings.leave_one_out(run)]
    shown += [speed_tables.speeds(run), tables.diagnostics(run)]
    top = _top(run) | {"notes": [*run.result["notes"], *tables.caveats(run)]}
    return _filled("notebook.html", tables=shown, **top)


def _results(run: RunRecord) -> Section:
    found = run.analysis
    drawn: list[Figure | None] = (
        [study_figures.curves({"": found["curves"]})] if found.get("curves") else []
    )
    drawn += [study_figures.fitted(fitted)] if (fitted := found.get("fitted")) else []
    drawn += study_figures.forests(run)
    data, spec, overlays = run.result["data"], run.result["spec"], figures.overlays(run)
    return Section(
        "Results",
        [f"Data: {data['source']}, {data['rows']:,} rows."] if data else [],
        spec["likelihood"] if spec else [],
        leading=[*tables.posterior(run, 60, detailed=True), findings.effects(run)],
        legend=figures.legend(figures.colours(run), run) if overlays and run.fitted[1:] else [],
        overlays=overlays,
        figures=drawn,
        tables=[findings.coefficients(run), findings.fit_statistics(run)],
        folded=[
            findings.unpooled(run, name, own)
            for name, own in found.get("unpooled", {}).items()
            if own
        ],
    )


def _model_checks(run: RunRecord) -> Section:
    found = run.analysis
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
    shown = [findings.leave_one_out(run), findings.sensitivity(run), findings.predictive(run)]
    return Section("Model checks", figures=checks, tables=shown)


def _programs(run: RunRecord) -> Section:
    has_plain = any(item.get("plain_program") for item in run.result["backends"].values())
    line = "The model as you wrote it, in each language." if has_plain else "The programs that ran."
    return Section(
        "Programs", [line], programs=[*programs.first(run)], tuned=[*programs.tuned(run)]
    )


def run_page(run: RunRecord) -> str:
    result = run.result
    versions = {
        name: x
        for item in result["backends"].values()
        for name, x in item.get("versions", {}).items()
    }
    sections = [
        _results(run),
        Section(
            "Speed",
            figures=[figures.speeds(run), figures.phases(run)],
            tables=[speed_tables.speeds(run), speed_tables.costs(run)],
        ),
        Section(
            "Agreement",
            tables.caveats(run),
            figures=[figures.worst_gaps(run)],
            tables=[tables.gaps(run, 10)],
        ),
        Section(
            "Diagnostics",
            ["Each trace is of the parameter that mixed most slowly."],
            figures=[*figures.traces(run)],
            tables=[tables.diagnostics(run)],
        ),
        _model_checks(run),
        Section(
            "Priors and data",
            tables=[tables.priors(run), tables.columns_read(run), findings.descriptive(run)],
        ),
        _programs(run),
    ]
    footer = [
        f"ppl-harness {result['versions']['ppl-harness']}",
        f"seed {result['settings']['seed']}",
        *(f"{name} {x}" for name, x in versions.items()),
    ]
    return render(sections, footer=" · ".join(footer), **_top(run))
