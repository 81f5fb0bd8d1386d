"""The tables of a run's analysis."""

import math

from harness.errors import listed
from harness.formats.findings import Effect, EffectSize, LeaveOneOut, Number, Sensitivity, Unpooled
from harness.records.run import RunRecord
from harness.report.tables import NOTHING, TextTable, interval, number, whole


def descriptive(run: RunRecord) -> TextTable:
    keys, rows = ("mean", "sd", "min", "median", "max"), []
    for row in run.analysis.get("descriptive", ()):
        if "levels" in row:
            rows.append(
                [
                    row["column"],
                    *["-"] * len(keys),
                    f"{row['levels']:,} levels; {row['commonest']} is {row['share']:.0%}",
                ]
            )
        else:
            rows.append(
                [
                    row["column"],
                    *map(number, (row["mean"], row["sd"], row["min"], row["median"], row["max"])),
                    "",
                ]
            )
    width = 7 if any(row[-1] for row in rows) else 6
    return TextTable(
        "The columns used",
        ["column", *keys, "labels"][:width],
        [row[:width] for row in rows],
        "",
        (0, 6),
    )


def coefficients(run: RunRecord) -> TextTable:
    if not (fit := run.analysis.get("classical")):
        return NOTHING
    posterior = run.estimates().to_dict("index")
    if not fit["exists"]:
        reason = "No unique finite estimate exists: outcomes are separated, or columns collinear."
        return TextTable("Maximum likelihood", [""], [[reason]])
    rows = [
        [
            label,
            *(
                number(x, item["error"])
                for x in (
                    posterior[label]["mean"],
                    posterior[label]["sd"],
                    item["estimate"],
                    item["error"],
                )
            ),
        ]
        for label, item in fit.get("coefficients", {}).items()
    ]
    is_linear_probability = "share outside [0, 1]" in fit.get("statistics", ())
    note = (
        "A linear probability model has unequal error variances, which its posterior sd ignores and"
        " so tends to understate: go by the robust error."
    )
    columns = ["", "posterior mean", "posterior sd", "maximum likelihood", "robust (HC1) error"]
    return TextTable("Coefficients", columns, rows, note * is_linear_probability)


def statistics(run: RunRecord) -> dict[str, Number]:
    return fit.get("statistics", {}) if (fit := run.analysis.get("classical")) else {}


def fit_statistics(run: RunRecord) -> TextTable:
    tests = fit.get("tests", {}) if (fit := run.analysis.get("classical")) else {}
    rows = [[name, statistic(name, value)] for name, value in statistics(run).items()]
    for title, test in tests.items():
        if test["F"] is None or test["p"] is None:
            outcome = "none: their robust covariance is singular"
        else:
            p = "p < 0.0001" if test["p"] < 1e-4 else f"p = {test['p']:.4f}"
            outcome = f"F({test['df1']}, {test['df2']:.10g}) = {number(test['F'], 0.1)}, {p}"
        rows.append([f"Wald test of {title}", outcome])
    return TextTable("Fit", ["", ""], rows)


def leave_one_out(run: RunRecord) -> TextTable:
    if not (loo := run.analysis.get("loo")):
        return NOTHING
    row = [
        f"{number(loo['elpd'], 10)} ± {number(loo['error'], 10)}",
        number(loo["effective_parameters"], 10),
        f"{loo['unreliable_rows']:,} of {len(loo['pointwise']):,}",
    ]
    return TextTable(
        "PSIS-LOO" + ", one step ahead" * loo.get("one_step_ahead", False),
        ["elpd", "p_loo", f"rows with Pareto k above {_limit(loo)}, or with none"],
        [row],
        "Those rows make the estimate unreliable." * bool(loo["unreliable_rows"]),
        (),
    )


def _limit(found: LeaveOneOut | Sensitivity) -> str:
    return f"{found.get('max_pareto_k', 0.7):.2g}"


def statistic(name: str, value: float | None) -> str:
    return whole(value) if name == "rows" else number(value, 10 if name in ("AIC", "BIC") else 0.1)


def effect_rows(run: RunRecord) -> list[tuple[Effect, EffectSize]]:
    """Return the effects with their sizes: each one's own, then the population's if it has one."""
    return [
        (effect, size)
        for effect in run.analysis.get("effects", ())
        for size in (effect, effect.get("population"))
        if size
    ]


def effects(run: RunRecord) -> TextTable:
    found = effect_rows(run)
    has_maximum, has_whom = any("mle" in e for _, e in found), any(e.get("for") for _, e in found)
    rows = [
        [effect["label"], effect["kind"], *[e.get("for", "")] * has_whom]
        + [number(e["mean"], e["sd"]), interval(e["low"], e["high"], e["sd"])]
        + (
            [number(e.get("mle"), e["sd"]), number(e.get("mle_error"), e["sd"])]
            if has_maximum
            else []
        )
        for effect, e in found
    ]
    words = ["", "", *["for"] * has_whom]
    columns = [*words, "mean", "95% interval", *["MLE", "HC1 error"] * has_maximum]
    return TextTable("Effects on the expected response", columns, rows, "", range(len(words)))


def sensitivity(run: RunRecord) -> TextTable:
    if not (found := run.analysis.get("sensitivity")):
        return NOTHING
    has_bounds = any(q.get("bounds") for q in found["quantities"])
    rows = [
        [
            q["quantity"],
            number(q["prior"], 0.1),
            *[number(q.get("bounds"), 0.1)] * has_bounds,
            number(q["likelihood"], 0.1),
            q["reading"],
            listed(q["priors"]),
        ]
        for q in found["quantities"]
    ]
    note = (
        "How much each moves when the priors, or the likelihood, are raised to a power near 1"
        f"{', or when the bounds of the priors move in' * has_bounds}. From 0.05 it matters."
    )
    if not found["reliable"]:
        k = found["pareto_k"]
        fault = "no Pareto k" if k is None else f"Pareto k = {number(k)}, above {_limit(found)}"
        note = (
            f"The sensitivities to the priors cannot be trusted: their importance weights have"
            f" {fault}. Sweep the prior instead."
        )
    columns = ["", "prior", *["bounds"] * has_bounds, "likelihood", "reading", "priors that matter"]
    text = (0, len(columns) - 2, len(columns) - 1)
    return TextTable("Sensitivity to the priors", columns, rows, note, text)


def sensitivity_line(run: RunRecord) -> str:
    if not (found := run.analysis.get("sensitivity")):
        return ""
    if not found["reliable"]:
        return sensitivity(run).note
    moved = [
        f"{q['quantity']} (by that of {listed(q['priors'])})"
        for q in found["quantities"]
        if q["priors"]
    ]
    unknown = [q["quantity"] for q in found["quantities"] if q["prior"] is None]
    if moved:
        return f"Sensitive to a prior: {listed(moved)}."
    if unknown:
        return f"The sensitivity of {listed(unknown)} is unknown: some draws are not finite."
    return "No quantity of interest is sensitive to its priors."


def predictive(run: RunRecord) -> TextTable:
    if not (found := run.analysis.get("posterior_predictive")):
        return NOTHING
    rows = [
        [
            c["statistic"],
            number(c["observed"], c["sd"]),
            interval(c["low"], c["high"], c["sd"]),
            number(c["p"], 1),
            "alarm" if c.get("alarm") else "",
        ]
        for c in found["checks"]
    ]
    note = "A p near 0 or 1 marks a feature of the data that the model does not reproduce."
    if level := found.get("alarm_below"):
        note += (
            f" Below {level:g} or above {1 - level:g} it raises an alarm, which each check does"
            f" for at most {found['false_alarm_rate']:.0%} of data sets from the model itself."
        )
    if share := found.get("share_not_simulated"):
        note += f" {share:.2%} of the values could not be simulated, and keep their observed ones."
    if found.get("coverage") is not None:
        note += f" {found['coverage']:.0%} of the rows lie in their 95% predictive intervals."
    return TextTable(
        f"Posterior predictive check of {found['response']}",
        ["", "observed", "95% of simulations", "p", ""],
        rows,
        note,
    )


def unpooled(run: RunRecord, name: str, own: Unpooled, most: int = 300) -> TextTable:
    posterior = run.estimates()
    part = posterior[posterior.index.str.startswith(f"{name}[")].head(most)
    rows = []
    for i, (label, x) in enumerate(part.to_dict("index").items()):
        estimate, low, high, sd = own["estimate"][i], own["low"][i], own["high"][i], x["sd"]
        pooled = [str(label), number(x["mean"], sd), interval(x["q2.5"], x["q97.5"], sd)]
        bounds = interval(-math.inf if low is None else low, math.inf if high is None else high, sd)
        rows.append([*pooled, "unbounded" if estimate is None else number(estimate, sd), bounds])
    note = f"analysis.json has all {len(own['low']):,}." * (len(own["low"]) > most)
    return TextTable(
        f"{name}, group by group",
        ["", "pooled", "95% interval", "unpooled", "95% profile interval"],
        rows,
        note,
    )
