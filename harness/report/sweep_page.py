"""report.html for a sweep."""

import os
from collections.abc import Callable, Iterator
from urllib.parse import quote

import numpy as np

from harness.records.run import RunRecord
from harness.records.sweep import Sweep
from harness.report import chances, study_figures, sweep_tables
from harness.report.page import Section, render
from harness.report.svg import Chart, Figure, extent

MAX_ROWS = 60
_HEADLINES = {
    0: "Every point passed its checks",
    1: "Some jobs failed",
    3: "Backends disagree at some points",
    4: "Some points are inconclusive",
}


def _against_settings(sweep: Sweep) -> Iterator[Figure]:
    others = [quantity for quantity in sweep.quantities if quantity not in sweep.effects]
    events = {label for point in sweep.points if point.run for label in chances.among(point.run)}
    for quantity in (*others[:12], *sweep.effects[:12]):
        points = [point for point in sweep.points if quantity in point.estimates]
        for key in sweep.keys:
            position = {
                value: i for i, value in enumerate(dict.fromkeys(p.settings[key] for p in points))
            }
            ordered = sorted(points, key=lambda point: position[point.settings[key]])
            ordered = ordered[:: -(-len(ordered) // MAX_ROWS)]
            mean, low, high = (
                [point.estimates[quantity][k] for point in ordered] for k in ("mean", "low", "high")
            )
            if quantity in events:
                low = high = mean
            rows = [
                " | ".join([p.settings[key], *(x for k, x in p.settings.items() if k != key)])
                for p in ordered
            ]
            chart = Chart(
                extent(mean, low, high), rows=rows, row_height=20 if len(rows) < 12 else 14
            )
            chart.rule(0)
            chart.intervals(np.arange(len(rows)), mean, low, high, "#222222")
            yield chart.figure(
                f"{'Probability of ' * (quantity in events)}{quantity} against {key}"
            )


def _alike[T](found: dict[str, T], axes: Callable[[T], object]) -> Iterator[dict[str, T]]:
    """Yield up to seven of each set of findings that can share a figure."""
    for kind in dict.fromkeys(map(axes, found.values())):
        alike = [item for item in found.items() if axes(item[1]) == kind]
        yield dict(alike[i] for i in np.unique(np.linspace(0, len(alike) - 1, 7).astype(int)))


def _overlaid(sweep: Sweep) -> Iterator[Figure]:
    analyses = {", ".join(p.settings.values()): p.run.analysis for p in sweep.points if p.run}
    priors = {label: x for label, own in analyses.items() if (x := own.get("prior_predictive"))}
    curves = {label: own["curves"] for label, own in analyses.items() if own.get("curves")}
    yield from map(study_figures.prior_predictive, _alike(priors, lambda x: x["response"]))
    yield from map(study_figures.curves, _alike(curves, lambda x: (x["x"], x["y"])))


def sweep_page(sweep: Sweep) -> str:
    links = [
        (
            ", ".join(settings.values()) or "job",
            quote(os.path.relpath(run.folder / "report.html", sweep.folder)),
        )
        for settings, run in sweep.jobs
        if isinstance(run, RunRecord) and run.folder
    ]
    sections = [
        Section(
            "Quantities of interest",
            ["Means with 95% intervals."],
            figures=[*_against_settings(sweep)],
            tables=[
                sweep_tables.shifts(sweep),
                sweep_tables.points(sweep, 12),
                sweep_tables.effects(sweep),
            ],
        ),
        Section(
            "Models", tables=[sweep_tables.side_by_side(sweep), sweep_tables.leave_one_out(sweep)]
        ),
        Section("Predictions", figures=[*_overlaid(sweep)]),
        Section("Speed", tables=[sweep_tables.speeds(sweep)]),
    ]
    return render(
        sections,
        title=f"Sweep over {', '.join(sweep.jobs[0][0]) or 'one job'}",
        status=sweep.exit_status,
        headline=_HEADLINES[sweep.exit_status],
        explanation=[*sweep.answer, *sweep_tables.problems(sweep)],
        notes=sweep_tables.notes(sweep),
        links=links,
    )
