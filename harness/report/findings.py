"""The tables of a run's analysis."""

import math

from harness.errors import listed
from harness.report.tables import Table, interval, number, whole
from harness.store import Run


def descriptive(run: Run) -> Table:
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
            rows.append([row["column"], *(number(row[key]) for key in keys), ""])
    width = 7 if any(row[-1] for row in rows) else 6
    return Table(
        "The columns used",
        ["column", *keys, "labels"][:width],
        [row[:width] for row in rows],
        "",
        (0, 6),
    )


def coefficients(run: Run) -> Table:
    fit, posterior = run.analysis.get("classical") or {}, run.estimates().to_dict("index")
    if fit and not fit["exists"]:
        reason = "No unique finite estimate exists: outcomes are separated, or columns collinear."
        return Table("Maximum likelihood", [""], [[reason]])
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
    return Table("Coefficients", columns, rows, note * is_linear_probability)


def fit_statistics(run: Run) -> Table:
    fit = run.analysis.get("classical") or {}
    rows = [[name, statistic(name, value)] for name, value in fit.get("statistics", {}).items()]
    for title, test in fit.get("tests", {}).items():
        p = "p < 0.0001" if (test["p"] or 0) < 1e-4 else f"p = {test['p']:.4f}"
        rows.append(
            [
                f"Wald test of {title}",
                f"F({test['df1']}, {test['df2']}) = {number(test['F'], 0.1)}, {p}",
            ]
        )
    if loo := run.analysis.get("loo"):
        rows.append(["PSIS-LOO elpd", f"{number(loo['elpd'], 10)} ± {number(loo['error'], 10)}"])
        rows.append(["rows with Pareto k above 0.7", str(loo["unreliable_rows"])])
    return Table("Fit", ["", ""], rows)


def statistic(name: str, value: float | None) -> str:
    return whole(value) if name == "rows" else number(value, 10 if name in ("AIC", "BIC") else 0.1)


def effects(run: Run) -> Table:
    found = run.analysis.get("effects", ())
    has_maximum = any("mle" in e for e in found)
    rows = [
        [e["label"], e["kind"], number(e["mean"], e["sd"]), interval(e["low"], e["high"], e["sd"])]
        + ([number(e["mle"], e["sd"]), number(e["mle_error"], e["sd"])] if has_maximum else [])
        for e in found
    ]
    columns = ["", "", "mean", "95% interval", *["MLE", "HC1 error"] * has_maximum]
    return Table("Effects on the expected response", columns, rows, "", (0, 1))


def sensitivity(run: Run) -> Table:
    found = run.analysis.get("sensitivity") or {"quantities": [], "reliable": True, "pareto_k": 0}
    rows = [
        [
            q["quantity"],
            number(q["prior"], 0.1),
            number(q["likelihood"], 0.1),
            q["reading"],
            listed(q["priors"]),
        ]
        for q in found["quantities"]
    ]
    note = (
        "How much each moves when the top-level priors, or the likelihood, are raised to a power"
        " near 1. From 0.05 it matters."
    )
    if not found["reliable"]:
        note = (
            "These cannot be trusted: the importance weights have Pareto k ="
            f" {number(found['pareto_k'])}, above 0.7. Sweep the prior instead."
        )
    return Table(
        "Sensitivity to the priors",
        ["", "prior", "likelihood", "reading", "priors that matter"],
        rows,
        note,
        (0, 3, 4),
    )


def sensitivity_line(run: Run) -> str:
    if not (found := run.analysis.get("sensitivity")):
        return ""
    if not found["reliable"]:
        return sensitivity(run).note
    moved = [
        f"{q['quantity']} (by that of {listed(q['priors'])})"
        for q in found["quantities"]
        if q["priors"]
    ]
    return (
        f"Sensitive to a prior: {listed(moved)}."
        if moved
        else "No quantity of interest is sensitive to its priors."
    )


def predictive(run: Run) -> Table:
    found = run.analysis.get("posterior_predictive") or {"checks": [], "response": ""}
    rows = [
        [
            c["statistic"],
            number(c["observed"], c["sd"]),
            interval(c["low"], c["high"], c["sd"]),
            number(c["p"], 1),
        ]
        for c in found["checks"]
    ]
    note = "A p near 0 or 1 marks a feature of the data that the model does not reproduce."
    if found.get("coverage") is not None:
        note += f" {found['coverage']:.0%} of the rows lie in their 95% predictive intervals."
    return Table(
        f"Posterior predictive check of {found['response']}",
        ["", "observed", "95% of simulations", "p"],
        rows,
        note,
    )


def unpooled(run: Run, name: str, most: int = 300) -> Table:
    posterior, own = run.estimates(), run.analysis["unpooled"][name]
    part = posterior[posterior.index.str.startswith(f"{name}[")].head(most)
    rows = []
    for i, (label, x) in enumerate(part.to_dict("index").items()):
        estimate, low, high, sd = own["estimate"][i], own["low"][i], own["high"][i], x["sd"]
        pooled = [str(label), number(x["mean"], sd), interval(x["q2.5"], x["q97.5"], sd)]
        bounds = interval(-math.inf if low is None else low, math.inf if high is None else high, sd)
        rows.append([*pooled, "unbounded" if estimate is None else number(estimate, sd), bounds])
    note = f"analysis.json has all {len(own['low']):,}." * (len(own["low"]) > most)
    return Table(
        f"{name}, group by group",
        ["", "pooled", "95% interval", "unpooled", "95% profile interval"],
        rows,
        note,
    )
