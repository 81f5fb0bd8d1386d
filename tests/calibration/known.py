"""Holds real fits to posteriors that are known by quadrature."""

from typing import NamedTuple

import harness
from harness.report.ci import markdown_table
from harness.report.tables import TextTable
from tests.calibration import problems
from tests.support import BACKENDS, QUICK

METHOD = """\
## Against quadrature

`tests/calibration/problems.py` makes nine kinds of problem in turn, many of them built to
mislead: a prior against the data, slopes within groups against those between, 3 to 8 groups,
heavy tails, small logistic and Poisson regressions, and units from 1e-8 to 1e9. A run is wrong
if it exits 0 with a mean off by 0.25 sd or an sd off by 25%, in any backend. A mode is dominant
if the others hold under 0.1% of the mass. The worst errors are among the runs that exit 0.
NumPyro and PyMC compile for each shape of data, so fewer problems go through all four."""
COLUMNS = ["backends", "seeds", "wrong", "worst mean, in sds", "worst sd"]
COLUMNS += ["one dominant mode: exit 0", "several modes: exit 0"]


class Outcome(NamedTuple):
    is_dominant: bool
    passed: bool
    mean_error: float
    sd_error: float
    said: str

    @property
    def is_wrong(self):
        return self.passed and not max(self.mean_error, self.sd_error) < problems.TOLERANCE


def trial(seed, backends):
    known = problems.problem(seed)
    run = harness.compare(known.config, known.frame, backends=backends, seed=seed, cores=1, **QUICK)
    errors = (0, 0) if run.exit_status else known.errors(run.summary)
    outcome = Outcome(
        known.truth.is_dominant, not run.exit_status, *errors, run.result["explanation"][-1]
    )
    if outcome.is_wrong or (outcome.is_dominant and not outcome.passed):
        print(seed, backends, outcome, flush=True)
    return outcome


def _row(pool, backends, seeds):
    outcomes = list(pool.map(trial, seeds, [backends] * len(seeds)))
    classes = [[o.passed for o in outcomes if o.is_dominant == kind] for kind in (True, False)]
    row = [
        ", ".join(backends),
        f"{seeds[0]} to {seeds[-1]}",
        str(sum(outcome.is_wrong for outcome in outcomes)),
        f"{max(outcome.mean_error for outcome in outcomes):.2f}",
        f"{max(outcome.sd_error for outcome in outcomes):.0%}",
        *(f"{sum(passes)} of {len(passes)}" for passes in classes),
    ]
    print(*row, sep=" | ", flush=True)
    wrong = [(seed, o.said) for seed, o in zip(seeds, outcomes, strict=True) if o.is_wrong]
    return row, "".join(f"\nSeed {seed} was wrong, and said: {said}\n" for seed, said in wrong)


def section(pool, count):
    # The samplers were tuned on seeds below 1,000.
    plans = [(("stan",), 1000, count), (("emcee",), 2000, count), (BACKENDS, 3000, count // 15)]
    found = [_row(pool, backends, range(first, first + n)) for backends, first, n in plans if n]
    table = markdown_table(TextTable("", COLUMNS, [row for row, _ in found]))
    return f"{METHOD}\n\n{table}\n{''.join(notes for _, notes in found)}"
