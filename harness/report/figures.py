"""The figures that compare a run's contenders."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from harness import backends
from harness.arrays import Array
from harness.records.run import RunRecord
from harness.report import speed_tables
from harness.report.svg import AMBER, GREY, SKY, Chart, Figure, extent, floats

MAX_OVERLAID = 12


def colours(run: RunRecord) -> dict[str, str]:
    others = itertools.cycle([AMBER, SKY, GREY, "#000000"])
    own = {name: backends.get(name).colour for name in backends.SHIPPED}
    return {name: own.get(name) or next(others) for name in run.result["backends"]}


def _draws(run: RunRecord, label: str) -> dict[str, Array]:
    posteriors = {name: run.posterior(name) for name in run.fitted}
    found = {
        name: p.draws[p.labels.index(label)] for name, p in posteriors.items() if label in p.labels
    }
    return {name: x for name, x in found.items() if np.isfinite(x).all()}


def overlay(run: RunRecord, label: str) -> Figure | None:
    draws, palette = _draws(run, label), colours(run)
    if not draws or all(len(np.unique(x.ravel()[:500])) < 3 for x in draws.values()):
        return None
    edges = np.linspace(
        *extent(*(np.quantile(x, [0.002, 0.998]) for x in draws.values()), pad=0.08), 101
    )
    kernel, heights = np.exp(-0.5 * (np.arange(-8, 9) / 2.2) ** 2), {}
    for name, x in draws.items():
        counts = np.bincount(np.searchsorted(edges, x.ravel()), minlength=102)[1:-1]
        heights[name] = np.convolve(counts / x.size, kernel, "same")
    chart = Chart(
        (edges[0], edges[-1]),
        (0, 1.05 * max(h.max() for h in heights.values()) or 1),
        height=105,
        show_y=False,
    )
    chart.rule(0)
    for name, height in heights.items():
        chart.line((edges[1:] + edges[:-1]) / 2, height, palette[name], opacity=0.9)
    return chart.figure(label)


def overlays(run: RunRecord) -> list[Figure]:
    worst = [
        g["quantity"]
        for g in run.result["comparison"]["gaps"]
        if g["state"] != "inside" and g["statistic"] != "correlation"
    ]
    known = list(run.estimates().index)
    scalars = [q["label"] for q in run.quantities if not q["dim"]] or known
    asked = run.analysis.get("densities", [])
    labels = dict.fromkeys([*worst[:4], *asked, *run.analysis.get("interest", ()), *scalars])
    drawn = filter(None, (overlay(run, label) for label in labels))
    return list(itertools.islice(drawn, max(MAX_OVERLAID, 4 + len(asked))))


def worst_gaps(run: RunRecord) -> Figure | None:
    gaps = [
        g
        for g in run.result["comparison"]["gaps"][:10]
        if g["difference"] is not None and g["error"] is not None
    ]
    if not gaps:
        return None
    centre, reach = floats([(g["difference"], g["error"]) for g in gaps]).T / [
        g["margin"] for g in gaps
    ]
    limit = min(max(1.3, 1.05 * float(np.max(np.abs(centre) + 1.645 * reach))), 20)
    names = [
        f"{g['quantity']} {g['statistic'].replace('correlation', 'corr.').replace(' quantile', '')}"
        for g in gaps
    ]
    chart = Chart((-limit, limit), rows=names, labels=("difference, in margins", ""), row_height=18)
    chart.band([-1, 1], chart.y[0], chart.y[1], GREY, 0.1)
    chart.intervals(
        np.arange(len(gaps)), centre, centre - 1.645 * reach, centre + 1.645 * reach, "#222222"
    )
    return chart.figure(
        "The worst gaps against their margins",
        note="Each line is a 90% interval. For agreement, all must lie inside the shaded band.",
    )


def speeds(run: RunRecord) -> Figure | None:
    items = run.result["backends"]
    timed = {
        name: speed
        for name, item in items.items()
        if (speed := speed_tables.speed_of(item)) and not speed_tables.is_discredited(run, name)
    }
    if not timed:
        return None
    names = list(timed)
    repeats = {name: items[name].get("repeat_speeds") or [] for name in names}
    top = max([*timed.values(), *itertools.chain(*repeats.values())])
    chart = Chart((0, 1.03 * top), rows=names, labels=("ESS per second", ""), row_height=24)
    palette, doubtful = colours(run), set(names) - set(run.converged)
    for row, name in enumerate(names):
        chart.segments(0, row, timed[name], row, palette[name], 15, 0.35 if name in doubtful else 1)
        chart.dots(repeats[name], row, "#222222", 4)
    notes = ["Longer is faster."]
    notes += ["Dots are the repeats, and bars their medians."] * any(repeats.values())
    notes += ["A pale bar did not converge, so it is only an upper bound."] * bool(doubtful)
    return chart.figure("Effective draws per second", note=" ".join(notes))


def phases(run: RunRecord) -> Figure | None:
    timed = {
        name: item for name, item in run.result["backends"].items() if item["speed"] is not None
    }
    if not timed:
        return None
    top = max(item["seconds"]["total"] for item in timed.values())
    chart, palette = (
        Chart((0, 1.03 * top), rows=list(timed), labels=("seconds", ""), row_height=24),
        colours(run),
    )
    for row, (name, item) in enumerate(timed.items()):
        seconds = item["seconds"]
        ends = np.cumsum([0, seconds["compile"], seconds["prepare"], seconds["sample"]])
        for start, end, colour in zip(
            ends, ends[1:], ("#d5d5d5", "#222222", palette[name]), strict=False
        ):
            chart.segments(start, row, end, row, colour, 15)
    return chart.figure(
        "Time by phase",
        note="Compiling is grey, preparing is black, and sampling with its warm-up is in colour.",
    )


def traces(run: RunRecord) -> Iterator[Figure]:
    palette = colours(run)
    for name in run.fitted:
        posterior, own = run.posterior(name), run.summary[run.summary["backend"] == name]
        slowest = int(
            np.argmin(
                np.where(posterior.sampled, np.nan_to_num(own["ess_bulk"].to_numpy()), np.inf)
            )
        )
        chains = posterior.draws[slowest, :8, 0]
        steps = np.arange(0, chains.shape[1], 1 + chains.shape[1] // 250)
        chart = Chart((0, chains.shape[1]), extent(chains[:, steps]), height=100)
        for chain in chains:
            chart.line(steps, chain[steps], palette[name], 0.7, 0.55)
        walker = "One walker of each ensemble." * (posterior.draws.shape[2] > 1)
        yield chart.figure(f"{name}: {posterior.labels[slowest]}", note=walker)


def legend(palette: Mapping[str, str], run: RunRecord) -> list[tuple[str, str]]:
    return [(name, palette[name]) for name in run.fitted]
