"""The figures of a model's own results."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from harness.arrays import Array
from harness.formats.findings import Curves, Fitted, PosteriorPredictive, PriorPredictive
from harness.records.run import RunRecord
from harness.report.svg import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    SKY,
    Chart,
    Figure,
    extent,
    floats,
)

# The first few are not those of any backend.
SERIES = ("#332288", AMBER, SKY, BLUE, ORANGE, GREEN, PINK, GREY)
MAX_LABELLED, MAX_DRAWN = 80, 600

type Intervals = tuple[Array, Array, Array]


def _forest(
    title: str, levels: list[str], series: Mapping[str, Intervals], note: str = ""
) -> Figure:
    """Intervals for each level, sorted by the first series. Many levels go unlabelled, by rank."""
    first = next(iter(series.values()))
    order, legend = np.argsort(-first[0]), list(zip(series, itertools.cycle(SERIES)))
    ends = np.concatenate([x[np.isfinite(x)] for item in series.values() for x in item])
    # A few huge unpooled intervals must not squeeze all the others.
    left, right = extent(*first, pad=3)
    span = extent(*first, np.clip(ends, left, right))
    if len(levels) <= MAX_LABELLED:
        chart = Chart(
            span,
            rows=[levels[i] for i in order],
            row_height=14 if len(series) < 3 else 7 * len(series),
        )
        chart.rule(0)
        for k, ((_, colour), item) in enumerate(zip(legend, series.values(), strict=True)):
            y = np.arange(len(order)) + (k - (len(series) - 1) / 2) * 0.7 / len(series)
            chart.intervals(y, item[0][order], item[1][order], item[2][order], colour)
        return chart.figure(title, legend * (len(series) > 1), note)
    span = extent(*first, *(np.clip(mean, left, right) for mean, _, _ in series.values()))
    ranks = np.unique(np.linspace(0, len(order) - 1, MAX_DRAWN).astype(int))
    chart, picked = (
        Chart(
            (0, len(order)),
            span,
            height=230,
            labels=(f"the {len(order):,} levels, lowest first", ""),
        ),
        order[::-1][ranks],
    )
    for k, ((_, colour), (mean, low, high)) in reversed(
        list(enumerate(zip(legend, series.values(), strict=True)))
    ):
        if not k:
            chart.band(ranks, low[picked], high[picked], colour)
        chart.dots(ranks, mean[picked], colour, 2.5, 0.8)
    extremes = (
        f"Lowest: {', '.join(levels[i] for i in order[:-4:-1])}. Highest:"
        f" {', '.join(levels[i] for i in order[:3])}."
    )
    return chart.figure(
        title, legend * (len(series) > 1), f"The band is the first series' 95% interval. {extremes}"
    )


def forests(run: RunRecord) -> Iterator[Figure]:
    rows = run.estimates()
    vectors = [
        v
        for name in (run.converged or run.fitted)[:1]
        for v in run.posterior(name).variables
        if v.dim and not v.across
    ]
    vectors.sort(key=lambda variable: variable.name not in run.analysis.get("unpooled", ()))
    for variable in vectors[:6]:
        part = rows.loc[variable.labels]
        series = {
            "pooled: posterior": (
                part["mean"].to_numpy(),
                part["q2.5"].to_numpy(),
                part["q97.5"].to_numpy(),
            )
        }
        note = "Means with 95% intervals."
        if own := run.analysis.get("unpooled", {}).get(variable.name):
            low, high = (
                np.where(np.isnan(x := floats(end)), sign * np.inf, x)
                for end, sign in ((own["low"], -1), (own["high"], 1))
            )
            series["unpooled: maximum likelihood"] = floats(own["estimate"]), low, high
            note += (
                " Unpooled intervals are from the profile likelihood; one with no dot is unbounded."
            )
        elif variable.name in run.analysis.get("unpooled", ()):
            note += (
                " There are no unpooled estimates, since the levels do not each have rows of their"
                " own."
            )
        yield _forest(
            f"{variable.label} by {variable.dim}", list(variable.coordinates), series, note
        )
    for title, found in run.analysis.get("by_group", {}).items():
        series = {
            label: (floats(x["mean"]), floats(x["low"]), floats(x["high"]))
            for label, x in found["series"].items()
        }
        yield _forest(title, found["levels"], series, "Means with 95% intervals.")


def curves(by_model: Mapping[str, Curves]) -> Figure:
    """Expected responses over the data. With several models, each has a colour, and no band."""
    first = next(iter(by_model.values()))
    x, y = map(floats, first["points"])
    heights = [s["mean"] for found in by_model.values() for s in found["series"].values()]
    # The curves of categories are probabilities too, and have no points.
    is_binary = set(np.unique(y)) <= {0, 1}
    noun = f"expected {first['y']}" if len(y) else f"probability of each {first['y']}"
    chart = Chart(
        extent(first["grid"]),
        extent(y, *([-0.1, 1.1],) if is_binary else heights),
        height=220,
        labels=(first["x"], noun),
    )
    chart.dots(
        x, y + is_binary * np.random.default_rng(0).uniform(-0.025, 0.025, len(y)), GREY, 3, 0.3
    )
    legend = []
    for m, (model, found) in enumerate(by_model.items()):
        for s, (label, series) in enumerate(found["series"].items()):
            colour = SERIES[(s if len(by_model) == 1 else m) % len(SERIES)]
            if len(by_model) == 1:
                chart.band(found["grid"], series["low"], series["high"], colour)
            mean = floats(series["mean"])
            chart.line(
                found["grid"],
                np.where((mean >= chart.y[0]) & (mean <= chart.y[1]), mean, np.nan),
                colour,
                2,
                dashed=s > 0 if len(by_model) > 1 else s >= len(SERIES),
            )
            legend.append((label if len(by_model) == 1 else model, colour))
    labels = list(first["series"])
    note = (
        "Bands are 95% intervals."
        if len(by_model) == 1
        else f"Solid: {labels[0]}. Dashed: {', '.join(labels[1:])}." * (len(labels) > 1)
    )
    if len(by_model) == 1 and first.get("for"):
        note += f" The curves are for {first['for']}."
    return chart.figure(
        f"{noun[0].upper()}{noun[1:]} against {first['x']}",
        [item for item in dict.fromkeys(legend) if item[0]],
        note + " Dots are the data." * bool(len(y)),
    )


def fitted(found: Fitted) -> Figure:
    shares = {
        label: floats(counts) / max(sum(counts), 1) for label, counts in found["counts"].items()
    }
    edges, legend = floats(found["edges"]), list(zip(shares, SERIES, strict=False))
    chart = Chart(
        (edges[0], edges[-1]),
        (0, 1.05 * max(x.max() for x in shares.values())),
        height=170,
        labels=("fitted probability", "share of rows"),
    )
    for label, colour in legend:
        steps = np.repeat(edges, 2)[1:-1], np.repeat(shares[label], 2)
        chart.band(steps[0], 0, steps[1], colour, 0.2)
        chart.line(*steps, colour)
    return chart.figure("Fitted probabilities, by outcome", legend)


def predictive(found: PosteriorPredictive) -> Figure:
    rows = found["rows"]
    span = extent(rows["observed"], rows["low"], rows["high"])
    chart = Chart(
        extent(rows["mean"]), span, height=200, labels=(f"fitted {found['response']}", "observed")
    )
    chart.segments(rows["mean"], rows["low"], rows["mean"], rows["high"], SKY, 1.5, 0.6)
    chart.dots(rows["mean"], rows["observed"], SERIES[0], 3.5, 0.8)
    return chart.figure(
        "Observed against fitted", [("observed", SERIES[0]), ("95% predictive interval", SKY)]
    )


def prior_predictive(by_setting: Mapping[str, PriorPredictive]) -> Figure:
    first = next(iter(by_setting.values()))
    series = {label: found["simulated"] for label, found in by_setting.items()}
    legend = list(zip(series, itertools.cycle(SERIES[1:])))
    span = extent(*(floats(x)[2:-2] for x in series.values()), first["observed"] or [])
    chart = Chart(span, (0, 1), height=170, labels=(first["response"], "share below"))
    for label, colour in legend:
        chart.line(series[label], first["probabilities"], colour, 2)
    if first["observed"]:
        chart.line(first["observed"], first["probabilities"], SERIES[0], 2, dashed=True)
        legend.append(("observed", SERIES[0]))
    return chart.figure(
        "What the priors imply, before the data",
        legend,
        "Cumulative distribution over the rows and over draws from the priors.",
    )
