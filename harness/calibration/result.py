"""One verdict from all the ranks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from harness.agreement.verdict import DISAGREE, FAILED, INCONCLUSIVE, OK, worst_status
from harness.arrays import Array
from harness.calibration.options import Options
from harness.calibration.series import Series
from harness.calibration.simulation import LOG_LIKELIHOOD
from harness.calibration.uniformity import DRAWS, Uniformity, uniformity
from harness.errors import listed

_LOSSES = {"unconverged": "did not converge", "failed": "failed", "undrawn": "had no usable data"}


@dataclass(frozen=True, eq=False)
class RankTest:
    contender: str
    quantity: str
    ranks: Array
    law: Uniformity
    # Its share of the false alarm rate.
    level: float

    @cached_property
    def p_value(self) -> float:
        return self.law.p_value(self.ranks)

    @property
    def has_failed(self) -> bool:
        return self.p_value <= self.level

    @property
    def p_text(self) -> str:
        return f"p = {self.p_value:.2g}" if self.p_value > 1e-20 else "p < 1e-20"

    @property
    def symptom(self) -> str:
        """Whichever is further from a uniform's, in standard errors: the mean or the spread."""
        centred = (self.ranks + 0.5) / (DRAWS + 1) - 0.5
        shift, spread = centred.mean() * 12**0.5, ((centred**2).mean() - 1 / 12) * 180**0.5
        if abs(shift) > 0.7 * abs(spread):
            return f"its draws are too {'low' if shift > 0 else 'high'}"
        return f"its draws are too {'narrow' if spread > 0 else 'wide'}"


@dataclass(eq=False)
class Calibration:
    title: str
    series: Sequence[Series]
    options: Options
    notes: Sequence[str] = ()
    priors: Sequence[str] = ()
    # What went wrong outside any fit, such as a sweep's job that was lost.
    errors: Sequence[str] = ()
    folder: Path | None = None

    def _tests_of(self, series: Series) -> Iterator[RankTest]:
        ranks, count = series.ranks, len(series.quantities)
        if not len(ranks):
            return
        # Whether a fit is kept depends only on its data and draws, which leaves ranks uniform.
        # Whether a simulation can be drawn depends on the truth, so those count as unknown ranks.
        law = uniformity(len(ranks) + len(series.having("undrawn")))
        level = self.options.false_alarm / len(self.series)
        # Bonferroni's shares hold under any dependence. The log likelihood gets half.
        shares = [1 / count] * count
        if series.quantities[-1] == LOG_LIKELIHOOD:
            shares = [0.5 / (count - 1)] * (count - 1) + [0.5]
        for quantity, column, share in zip(series.quantities, ranks.T, shares, strict=True):
            yield RankTest(series.name, quantity, column, law, level * share)

    @cached_property
    def checks(self) -> dict[str, list[RankTest]]:
        """Each contender's tests, the nearest to failing first."""
        return {
            series.name: sorted(self._tests_of(series), key=lambda x: x.p_value / x.level)
            for series in self.series
        }

    def losses(self, series: Series) -> tuple[int, str]:
        """Return the status that a contender's fits without ranks lead to, and what they were."""
        lost, parts = series.simulations - len(series.having("ok")), []
        for status, words in _LOSSES.items():
            for number, first in list((found := series.having(status)).items())[:1]:
                parts.append(f"{len(found):,} {words} (simulation {number + 1}: {first.problem})")
        if missing := series.simulations - len(series.outcomes):
            parts.append(f"{missing:,} never ran")
        said = f"{series.name} has no ranks for {lost:,} of {series.simulations:,} simulations"
        allowed = self.options.max_lost * series.simulations
        if lost <= allowed:
            return OK, f"{said}: {listed(parts)}." * bool(lost)
        is_broken = len(series.having("failed")) + missing > allowed
        said += f", more than calibrate.max_lost allows: {listed(parts)}."
        return FAILED if is_broken else INCONCLUSIVE, said

    @cached_property
    def exit_status(self) -> int:
        statuses = [self.losses(series)[0] for series in self.series]
        statuses += [DISAGREE for tests in self.checks.values() for x in tests if x.has_failed]
        return worst_status(statuses + [FAILED] * bool(self.errors or not self.series))

    @property
    def verdict(self) -> str:
        return {OK: "calibrated", DISAGREE: "miscalibrated"}.get(self.exit_status, "inconclusive")

    def finding(self, name: str) -> str:
        """Say what a contender's ranks show."""
        tests = self.checks[name]
        if failed := [x for x in tests if x.has_failed]:
            said = [f"{x.quantity} ({x.symptom}, {x.p_text})" for x in failed]
            return f"{name} is miscalibrated in {listed(said, 3)}."
        if not tests:
            return f"{name} has no ranks to test."
        narrowest = min(tests, key=lambda x: x.level)
        low, high = narrowest.law.band(narrowest.level)
        unseen = len(narrowest.ranks)
        width = (high - low + narrowest.law.count - unseen)[DRAWS // 2] / (2 * unseen)
        return (
            f"{name}: the ranks of {len(tests):,} quantities in {unseen:,} simulations pass as"
            f" uniform. To pass, 50% ± {width:.0%} of true values lie below their fit's median."
        )

    @cached_property
    def explanation(self) -> list[str]:
        lines = [x for s in self.series for x in (self.finding(s.name), self.losses(s)[1]) if x]
        rate = (
            f"If all is right, the chance of a false alarm is at most"
            f" {100 * self.options.false_alarm:g}%, over all quantities and contenders."
        )
        return [*lines, *self.errors, *self.notes, *[rate] * any(self.checks.values())]

    @cached_property
    def tests(self) -> pd.DataFrame:
        rows = [
            (x.contender, x.quantity, len(x.ranks), x.p_value, x.level, not x.has_failed)
            for tests in self.checks.values()
            for x in tests
        ]
        columns = ["backend", "quantity", "ranks", "p_value", "level", "passed"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        rows = [
            (series.name, number + 1, quantity, truth, rank, outcome.status, outcome.problem)
            for series in self.series
            for number, outcome in sorted(series.outcomes.items())
            for quantity, truth, rank in zip(
                series.quantities,
                outcome.truth or [np.nan] * len(series.quantities),
                outcome.ranks or [None] * len(series.quantities),
                strict=True,
            )
        ]
        columns = ["backend", "simulation", "quantity", "truth", "rank", "status", "problem"]
        return pd.DataFrame(rows, columns=columns).astype({"rank": "Int64"})

    def assert_calibrated(self) -> None:
        if self.exit_status:
            raise AssertionError("\n".join([self.verdict, *self.explanation]))
