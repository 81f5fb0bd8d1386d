"""The tables of a run, as text that the terminal, the page and the Markdown summary all show."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from harness import backends
from harness.errors import listed
from harness.formats.result import ContenderEntry
from harness.records.run import RunRecord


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


def estimates(run: RunRecord, most: int, detailed: bool = False) -> TextTable:
    """The first converged contender's estimates, beside the other contenders' means."""
    first = run.estimates()
    scalars = [q["label"] for q in run.quantities if not q["dim"] and q["label"] in first.index]
    labels = list(dict.fromkeys([*scalars, *first.index]))
    shown = (labels if len(labels) <= most or not scalars else scalars)[:most]
    means = {
        name: dict(zip(part["parameter"], part["mean"], strict=True))
        for name, part in run.summary.groupby("backend", sort=False)
    }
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


def speed_of(item: ContenderEntry) -> float | None:
    return (
        float(statistics.median(item["repeat_speeds"]))
        if item.get("repeat_speeds")
        else item["speed"]
    )


def speed_text(run: RunRecord, name: str) -> str:
    item = run.result["backends"][name]
    if run.verdict == "disagree" and run.result["odd_one_out"] in (None, name):
        return "none: it disagrees"
    text = whole(speed) if (speed := speed_of(item)) and speed >= 10 else number(speed)
    if repeats := item.get("repeat_speeds"):
        return f"{text} ({whole(min(repeats))} to {whole(max(repeats))})"
    return f"at most {text}" if item["status"] == "unconverged" and speed else text


def gradient_time(item: ContenderEntry) -> str:
    return number(1e6 * item["seconds"]["sample"] / max(item["evaluations"], 1))


def _winner(run: RunRecord) -> str:
    timed = {
        name: item["repeat_speeds"]
        for name, item in run.result["backends"].items()
        if item.get("repeat_speeds")
    }
    if len(timed) < 2 or run.verdict != "agree":
        return "Each is timed once: add repeats=5 for the spread." * (
            len(run.converged) > 1 and not timed
        )
    best = max(timed, key=lambda name: statistics.median(timed[name]))
    rivals = [name for name in timed if name != best and max(timed[name]) >= min(timed[best])]
    return (
        f"No winner: the spreads of {listed([best, *rivals])} overlap."
        if rivals
        else f"{best} is the fastest."
    )


def speeds(run: RunRecord) -> TextTable:
    items = {
        name: item for name, item in run.result["backends"].items() if item["speed"] is not None
    }
    rows = [
        [
            name,
            f"{item['seconds']['compile']:.1f}",
            f"{item['seconds']['prepare']:.2f}",
            f"{item['seconds']['sample']:.2f}",
            whole(item["min_ess"]),
            speed_text(run, name),
            f"{item['sampler']}: {item['algorithm']}",
        ]
        for name, item in items.items()
    ]
    notes = ["ESS/s is the worst parameter's ESS over prepare + sample.", _winner(run)]
    notes += ["Other jobs shared the cores, so these times run high."] * bool(
        run.result.get("shared_cores")
    )
    columns = ["", "compile s", "prepare s", "sample s", "min ESS", "ESS/s", "sampler"]
    return TextTable("Speed", columns, rows, " ".join(filter(None, notes)), (0, 6))


def _traits(item: ContenderEntry) -> tuple[bool, str]:
    """Return whether a backend compiles, and what it counts. Not every stored run records them."""
    if "counts" in item:
        return item["compiles"], item["counts"]
    backend = backends.get(item["backend"])
    return backend.compile_cost > 0, backend.counts


def costs(run: RunRecord) -> TextTable:
    items = {name: x for name, x in run.result["backends"].items() if x["speed"] is not None}
    rows = [
        [
            name,
            "compiled"
            if item["compiled"]
            else "from the cache"
            if _traits(item)[0]
            else "none needed",
            number(item["evaluations"] / ((item["chains"] or 1) * (item["draws"] or 1))),
            gradient_time(item),
            whole(item["peak_megabytes"]),
        ]
        for name, item in items.items()
    ]
    columns = ["", "program", "gradients a draw", "µs a gradient", "peak MB"]
    units = {name: _traits(item)[1] for name, item in items.items()}
    note = "".join(f"{n} counts {x}, not gradients. " for n, x in units.items() if x != "gradients")
    note += (
        "The time includes warm-up and overhead. Memory is that of the backend's worker process."
    )
    return TextTable("Cost", columns, rows, note, (0, 1))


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
