"""The tables of a run, as text that the terminal, the page and the Markdown summary all show."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import listed
from harness.records.run import RunRecord
from harness.report import chances


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    # The columns that hold words, and so align left.
    text: Sequence[int] = (0,)

    def __bool__(self) -> bool:
        return bool(self.rows)


NOTHING = TextTable("", [], [])


def number(value: float | None, like: float | None = None) -> str:
    """Return a number with three digits, or to the place where `like` has its second digit."""
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value) or not value:
        return f"{value:g}"
    place = math.floor(math.log10(abs(value))) - 2
    if like and math.isfinite(like):
        place = max(math.floor(math.log10(abs(like))) - 2, place - 12)
    if abs(value) >= 1e12 or place < -8:
        return f"{value:.{max(math.floor(math.log10(abs(value))) - place, 2)}e}"
    return f"{value:,.{max(-place, 0)}f}"


def whole(value: float | None) -> str:
    return "-" if value is None or not math.isfinite(value) else f"{value:,.0f}"


def interval(low: float | None, high: float | None, like: float | None = None) -> str:
    return f"{number(low, like)} to {number(high, like)}"


def headline(run: RunRecord) -> str:
    return run.verdict or {0: "converged", 1: "failed"}.get(run.exit_status, "unconverged")


def columns_read(run: RunRecord, most: int | None = None) -> TextTable:
    roles = data.get("columns", []) if (data := run.result["data"]) else []
    rows = [(x["column"], x["kind"], x["reference"] or "", x["detail"]) for x in roles]
    more = len(rows) - len(rows[:most])
    note = f"The report has {more:,} more." if more else ""
    return TextTable(
        "Columns", ["column", "read as", "reference", "values"], rows[:most], note, range(4)
    )


def priors(run: RunRecord) -> TextTable:
    prior = spec["prior"] if (spec := run.result["spec"]) else {}
    rows = [
        (
            q["label"] + (f"[{q['dim']}]" if q["dim"] else ""),
            q["definition"],
            q["name"] if q["name"] != q["label"] else "",
        )
        for q in run.quantities
        if q["sampled"]
    ]
    width = 3 if any(row[2] for row in rows) else 2
    numbers = ", ".join(f"{name} = {value:g}" for name, value in prior.items())
    return TextTable(
        "Priors",
        ["parameter", "prior", "name in overrides"][:width],
        [row[:width] for row in rows],
        numbers,
        (0, 1, 2),
    )


def _means(run: RunRecord) -> dict[str, dict[str, float]]:
    return {
        str(name): dict(zip(part["parameter"], part["mean"], strict=True))
        for name, part in run.summary.groupby("backend", sort=False)
    }


def posterior(run: RunRecord, most: int, detailed: bool = False) -> list[TextTable]:
    events = chances.among(run)
    return [_estimates(run, events, most, detailed), _probabilities(run, events, most)]


def _probabilities(run: RunRecord, events: list[str], most: int) -> TextTable:
    means, items = _means(run), run.result["backends"]
    definitions = {q["label"]: q["definition"] for q in run.quantities}
    rows = [
        [label, definitions.get(label, "")]
        + [chances.text(own.get(label), items[name]["min_ess"]) for name, own in means.items()]
        for label in sorted(events, key=lambda label: label not in definitions)[:most]
    ]
    note = f"summary.csv has the other {len(events) - most:,}." * (len(events) > most)
    columns = ["", "that", *(means if len(means) > 1 else ["probability"])]
    return TextTable("Probabilities", columns, rows, note, (0, 1))


def _estimates(run: RunRecord, events: list[str], most: int, detailed: bool) -> TextTable:
    """The first converged contender's estimates, beside the other contenders' means."""
    first = run.estimates().drop(events)
    scalars = [q["label"] for q in run.quantities if not q["dim"] and q["label"] in first.index]
    labels = list(dict.fromkeys([*scalars, *first.index]))
    shown = (labels if len(labels) <= most or not scalars else scalars)[:most]
    means = _means(run)
    rows = []
    for label, x in zip(shown, first.loc[shown].to_dict("records"), strict=True):
        row = [
            label,
            *(number(own.get(label), x["sd"]) for own in means.values()),
            number(x["sd"]),
            interval(x["q2.5"], x["q97.5"], x["sd"]),
        ]
        rows.append(row + [interval(x["hdi_low"], x["hdi_high"], x["sd"])] * detailed)
    columns = [
        "",
        *(map(str, means) if len(means) > 1 else ["mean"]),
        "sd",
        "95% interval",
        *["95% highest density"] * detailed,
    ]
    notes = (
        [f"The sd and interval are from {first['backend'].iloc[0]}."] * (len(means) > 1)
        if rows
        else []
    )
    notes += [f"summary.csv has the other {len(labels) - len(shown):,}."] * (
        len(labels) > len(shown)
    )
    return TextTable(
        "Posterior means" if len(means) > 1 else "Posterior", columns, rows, " ".join(notes)
    )


def diagnostics(run: RunRecord) -> TextTable:
    rows = [
        [
            name,
            item["status"],
            item["parity"]["state"],
            f"{item['chains']} x {item['draws']:,}" if item["draws"] else "-",
            "-" if item["max_rhat"] is None else f"{item['max_rhat']:.3f}",
            whole(item["min_ess"]),
            whole(item["divergences"]),
        ]
        for name, item in run.result["backends"].items()
    ]
    return TextTable(
        "Checks",
        ["", "status", "density parity", "draws", "max R-hat", "min ESS", "divergences"],
        rows,
        "",
        (0, 1, 2),
    )


def gaps(run: RunRecord, most: int) -> TextTable:
    rows = [
        [
            g["quantity"],
            g["statistic"],
            f"{g['first']} - {g['second']}",
            number(g["difference"], 0.1),
            number(g["error"], 0.1),
            number(g["margin"], 0.1),
            g["state"],
        ]
        for g in run.result["comparison"]["gaps"][:most]
    ]
    columns = ["quantity", "statistic", "pair", "difference", "error", "margin", "state"]
    return TextTable(
        "Worst gaps",
        columns,
        rows,
        "Means and quantiles are in posterior sds, and sds are log ratios.",
        (0, 1, 2, 6),
    )


def caveats(run: RunRecord) -> list[str]:
    """Return what a reader must know about what was, and was not, compared."""
    comparison, lines = run.result["comparison"], []
    for name, item in run.result["backends"].items():
        if (
            item.get("sampler") == "by hand"
            and item["status"] != "failed"
            and item["parity"]["state"] != "failed"
        ):
            lines.append(
                f"Density parity of {name}: {item['parity']['state']}; {item['parity']['detail']}."
            )
    if comparison["not_finite"]:
        lines.append(
            f"Not compared, since some draws are not finite: {listed(comparison['not_finite'])}."
        )
    if comparison["heavy_tailed"]:
        lines.append(
            "Compared on the arcsinh scale, for their heavy tails:"
            f" {listed(comparison['heavy_tailed'])}."
        )
    chosen, eligible = comparison["correlated_parameters"]
    if chosen < eligible:
        lines.append(
            f"Correlations were compared among {chosen} of the {eligible:,} parameters, chosen with"
            f" seed {run.result['settings']['seed']}."
        )
    return lines
