"""Finds the quantities that are yes or no in every draw, whose means are probabilities."""

import math
import re

import numpy as np

from harness.records.run import RunRecord

_COMPARISON = re.compile(r"[<>&|]|[=!]=")


def among(run: RunRecord) -> list[str]:
    """Return their labels. One that never changes counts only if it is defined by a comparison."""
    rows = run.estimates()
    labels = set(rows.index[rows[["q2.5", "q97.5"]].isin([0, 1]).any(axis=1)])
    if not labels:
        return []
    posterior, found = run.posterior(rows["backend"].iloc[0], keep=False), []
    definitions = {q["label"]: q["definition"] for q in run.quantities}
    for variable in (v for v in posterior.variables if labels.intersection(v.labels)):
        x = posterior.draws[posterior.rows[variable]]
        is_stated = not variable.sampled and _COMPARISON.search(definitions.get(variable.label, ""))
        if np.isin(x, (0, 1)).all() and (is_stated or np.ptp(x, axis=(1, 2, 3)).any()):
            found += variable.labels
    return found


def text(share: float | None, effective_draws: float | None) -> str:
    """Draws that never say no show only that its chance is below about 3 over their number."""
    if share is None or math.isnan(share):
        return "-"
    if 0.001 <= share <= 0.999:
        return f"{share:.3f}"
    count = effective_draws or 0
    # The most that the rarer answer's chance could be.
    rare = (rarer := min(share, 1 - share)) + (2 * math.sqrt(rarer * count) + 3) / max(count, 1)
    bound = next((x for x in (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1) if rare <= x), None)
    if bound is None:
        return "nearly all draws" if share > 0.5 else "hardly any draws"
    return f"> {1 - bound:g}" if share > 0.5 else f"< {bound:g}"
