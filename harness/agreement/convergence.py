"""Whether one contender's draws can be trusted."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from harness.agreement.posterior import Posterior
from harness.settings import Check

# emcee's own advice is a run of 50 autocorrelation times. Independent walkers each give an
# estimate of that time, so a shorter run pins it down as well.
COUPLED_LENGTH, INDEPENDENT_LENGTH = 50, 15
# Heavy tails make an sd noisy. One that this many draws cannot settle may not exist.
SD_ERROR, DRAWS_FOR_SD = 0.04, 60_000


@dataclass(frozen=True)
class Convergence:
    min_ess: float
    max_rhat: float
    divergences: int
    # An ensemble's length, in autocorrelation times of its slowest parameter.
    length: float | None
    problems: tuple[str, ...]
    # Whether more draws of the same kind could clear the problems.
    curable: bool = True


def assess(posterior: Posterior, check: Check) -> Convergence:
    rows = np.flatnonzero(posterior.sampled)
    d, labels = posterior.diagnostics.select(rows), [posterior.labels[row] for row in rows]
    if (broken := ~np.isfinite(d.sd)).any():
        problem = (
            f"{labels[broken.argmax()]} has draws that are not finite. Is the posterior improper?"
        )
        return Convergence(np.nan, np.nan, posterior.divergences, None, (problem,), False)
    ess, rhat = np.minimum(d.ess_bulk, d.ess_tail), np.nan_to_num(d.rhat, nan=np.inf, posinf=np.inf)
    problems = []
    if rhat.max() > check.max_rhat:
        cause = (
            " The chains sit in different places: look for several modes, or a parameter that"
            " nothing pins down." * bool(rhat.max() > 1.2)
        )
        problems.append(
            f"R-hat of {labels[rhat.argmax()]} is {rhat.max():.3f}, above {check.max_rhat}.{cause}"
        )
    if ess.min() < check.min_ess:
        problems.append(
            f"ESS of {labels[ess.argmin()]} is {ess.min():.0f}, below {check.min_ess:g}."
        )
    _, chains, walkers, _ = posterior.draws.shape
    length = float(d.ess_bulk.min() / (chains * walkers)) if walkers > 1 else None
    needed = COUPLED_LENGTH if posterior.coupled else INDEPENDENT_LENGTH
    if length is not None and length < needed:
        problems.append(f"the run is {length:.1f} autocorrelation times long, and needs {needed}.")
    share = posterior.divergences / posterior.count
    if share > check.max_divergent:
        problems.append(
            f"{posterior.divergences:,} of {posterior.count:,} draws diverged. The posterior has a"
            " funnel or a hard edge: try a higher sampler.target_accept, or firmer priors on the"
            " scales."
        )
    is_stuck = rhat.max() > 1.2 and posterior.count >= 15_000 and not posterior.coupled
    curable = share <= 3 * check.max_divergent and not is_stuck
    return Convergence(
        float(ess.min()), float(rhat.max()), posterior.divergences, length, tuple(problems), curable
    )


def has_rough_sd(posterior: Posterior, without: Collection[str] = ()) -> bool:
    """Whether a parameter's sd is still known only roughly, and more draws are worth taking.

    `without` names those that are known to have no sd.
    """
    is_asked = posterior.sampled.copy()
    for variable, rows in posterior.rows.items():
        is_asked[rows] &= variable.name not in without
    d = posterior.diagnostics.select(np.flatnonzero(is_asked))
    return posterior.count < DRAWS_FOR_SD and bool((d.sd_error[~d.is_binary] > SD_ERROR).any())
