"""The tables of a sweep."""

from collections.abc import Iterator

from harness.records.run import RunRecord
from harness.records.sweep import Point, Sweep, titled_effects
from harness.report import chances, findings
from harness.report.speed_tables import gradient_time, speed_text
from harness.report.tables import (
    NOTHING,
    TextTable,
    headline,
    interval,
    number,
)


def _cells(point: Point, quantities: list[str]) -> Iterator[str]:
    run = point.run
    events = chances.among(run) if run else []
    for quantity in quantities:
        if not (run and (x := point.estimates.get(quantity))):
            yield "-"
        elif quantity in events:
            yield chances.text(x["mean"], run.result["backends"][run.converged[0]]["min_ess"])
        else:
            like = 10 * x["sd"]
            yield f"{number(x['mean'], like)} ({interval(x['low'], x['high'], like)})"


def points(sweep: Sweep, most: int) -> TextTable:
    shown = [q for q in sweep.quantities if q not in sweep.effects][:most]
    rows = [[*p.settings.values(), p.outcome, *_cells(p, shown)] for p in sweep.points]
    return TextTable(
        "Posterior mean and 95% interval at each point",
        [*sweep.keys, "verdict", *shown],
        rows,
        "",
        range(len(sweep.keys) + 1),
    )


def effects(sweep: Sweep) -> TextTable:
    found = [(point, titled_effects(point.run)) for point in sweep.points if point.run]
    cells = [
        (t, point, own[t]) for t in sweep.effects for point, own in found if t in point.effects
    ]
    has_whom = any(e.get("for") for _, _, e in cells)
    words = ["", *sweep.keys, *["for"] * has_whom]
    rows = [
        [
            title,
            *point.settings.values(),
            *([e.get("for", "")] * has_whom),
            number(e["mean"], e["sd"]),
            interval(e["low"], e["high"], e["sd"]),
        ]
        for title, point, e in cells
    ]
    columns = [*words, "mean", "95% interval"]
    return TextTable("Effects on the expected response", columns, rows, "", range(len(words)))


def shifts(sweep: Sweep) -> TextTable:
    rows = [
        [
            s.key,
            s.quantity,
            f"{s.sds:.2f}",
            f"{s.error:.2f}",
            f"{s.widening:.2f}",
            " to ".join(s.between),
            s.reading,
        ]
        for s in sweep.shifts
    ]
    columns = ["setting", "quantity", "shift", "MC error", "sd ratio", "from", "reading"]
    return TextTable(
        "Largest shifts of the mean, in posterior sds", columns, rows, "", (0, 1, 5, 6)
    )


def side_by_side(sweep: Sweep) -> TextTable:
    """A column for each model, as a paper would print regressions."""
    runs = {
        ", ".join(p.settings.values()): p.run
        for p in sweep.points
        if p.run and p.run.result["spec"]
    }
    if len({run.result["model"] for run in runs.values()}) < 2 or len(runs) > 12:
        return NOTHING
    cells: dict[str, dict[str, dict[str, str]]] = {"terms": {}, "effects": {}, "statistics": {}}
    for title, run in runs.items():
        rows = run.estimates().to_dict("index")
        for label in (q["label"] for q in run.quantities if q["sampled"] and not q["dim"]):
            cells["terms"].setdefault(label, {})[title] = (
                f"{number(rows[label]['mean'], 0.1)} ({number(rows[label]['sd'], 0.1)})"
            )
        for label, e in titled_effects(run).items():
            cells["effects"].setdefault(label, {})[title] = (
                f"{number(e['mean'], 0.1)} ({number(e['sd'], 0.1)})"
            )
        for name, value in findings.statistics(run).items():
            cells["statistics"].setdefault(name, {})[title] = findings.statistic(name, value)
    body = [
        [label, *(row.get(title, "") for title in runs)]
        for part in cells.values()
        for label, row in part.items()
    ]
    return TextTable(
        "The models side by side",
        ["", *runs],
        body,
        "Posterior means with their sds; the fit statistics are at the maximum likelihood.",
    )


def leave_one_out(sweep: Sweep) -> TextTable:
    sets = sweep.leave_one_out()
    rows = [
        [
            row["point"],
            str(i + 1),
            *(
                number(x, 10)
                for x in (
                    row["elpd"],
                    row["difference"],
                    row["difference_error"],
                    row["effective_parameters"],
                )
            ),
            str(row["unreliable_rows"]),
        ]
        for i, members in enumerate(sets)
        for row in members
    ]
    note = (
        "Only models in the same set are comparable: a density and a probability, or two responses,"
        " are not on one scale."
    )
    return TextTable(
        "PSIS-LOO",
        ["", "set", "elpd", "below the best", "error", "p_loo", "rows with high k"],
        rows,
        note * (len(sets) > 1),
    )


def speeds(sweep: Sweep) -> TextTable:
    runs = [(settings, run) for settings, run in sweep.jobs if isinstance(run, RunRecord)]
    rows = [
        [
            ", ".join(settings.values()),
            name,
            headline(run),
            speed_text(run, name),
            gradient_time(item),
            f"{item['sampler']}: {item['algorithm']}",
        ]
        for settings, run in runs
        for name, item in run.result["backends"].items()
        if item["speed"] is not None
    ]
    shared = any(run.result.get("shared_cores") for _, run in runs)
    return TextTable(
        "Speed",
        ["job", "backend", "outcome", "ESS/s", "µs a gradient", "sampler"],
        rows,
        "Jobs shared the cores, so these speeds run low." * shared,
        (0, 1, 2, 5),
    )


def problems(sweep: Sweep) -> list[str]:
    return [
        f"{point.label}: {line}"
        for point in sweep.points
        if point.verdict.exit_status
        for line in point.verdict.explanation
    ]


def notes(sweep: Sweep) -> list[str]:
    return list(
        dict.fromkeys(
            note for point in sweep.points for run in point.runs for note in run.result["notes"]
        )
    )
