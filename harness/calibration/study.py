"""Runs the simulations, and keeps a journal from which another process can go on."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from harness.backends import pool
from harness.calibration.options import Options
from harness.calibration.ports import Port
from harness.calibration.ranking import LIMITS, ranked
from harness.calibration.refusals import require_simulable
from harness.calibration.series import Outcome, Series
from harness.calibration.simulation import Undrawn, labels_of, quantities, rehearse, simulate
from harness.errors import HarnessError, InputError, explain
from harness.fitting.by_hand import ByHand
from harness.fitting.contender import Live
from harness.fitting.generated import Generated
from harness.fitting.preparation import Preparation
from harness.folders.output import Output
from harness.optimize.stable import for_sampling
from harness.optimize.tuning import Tuning, prepare
from harness.system.progress import Progress

JOURNAL = ".fits.json"
# A contender that has failed this often, and never run, is not tried again.
_PATIENCE = 5
# The journal is saved this often, unless that would take more than a twentieth of the time.
_SECONDS_BETWEEN_SAVES, _WORK_FOR_EACH_SAVE = 1.0, 20


class _Notices(Progress):
    """Passes each notice on once, and none of a fit's steps."""

    def __init__(self, progress: Progress) -> None:
        self._notice = cache(progress.notice)

    def notice(self, text: str) -> None:
        self._notice(text)


class Study:
    """Everything that can be wrong with the input is found before any backend starts."""

    def __init__(self, job: Preparation, options: Options) -> None:
        if job.problem is None:
            raise InputError("task=calibrate needs a model, whose priors it draws from.")
        self.job, self.problem, self.options = job, job.problem, options
        for stored in (c for c in job.contenders if not isinstance(c, Live)):
            raise InputError(f"contenders.{stored.name}: a stored run cannot be fitted again.")
        require_simulable(self.problem)
        model, self._notices = self.problem.model, _Notices(job.progress)
        # If the shapes changed with the response, each simulation would be compiled anew.
        self._collapse = rehearse(model, job.settings.seed, options.simulations, options.max_lost)
        self._ports = {c.name: Port(c, self.problem) for c in job.live if isinstance(c, ByHand)}
        self.series = [Series(c.name, labels_of(model), options.simulations) for c in job.live]

    @property
    def title(self) -> str:
        return str(self.job.config.get("title") or self.job.config.get("name") or "model")

    @property
    def notes(self) -> list[str]:
        return [f"{why} It sat out." for why in self.job.sat_out.values()]

    @property
    def priors(self) -> list[str]:
        problem = self.problem
        used = sorted(problem.columns.used_numbers & problem.spec.prior.keys())
        laws = [f"{x.label} ~ {x.description}" for x in problem.model.outputs if x.sampled]
        return laws + [f"{name} = {problem.columns.vocabulary.numbers[name]:g}" for name in used]

    def _fingerprint(self) -> str:
        """The options are no part of it, so more simulations add to those that are there."""
        return f"{self.job.fingerprint()} {self._collapse}"

    def _resume(self, output: Output, numbers: set[int]) -> None:
        output.check({JOURNAL: None})
        if not output.is_replaceable(JOURNAL):
            return
        journal = json.loads((output.folder / JOURNAL).read_bytes())
        if journal["fingerprint"] == self._fingerprint():
            for series, stored in zip(self.series, journal["series"], strict=True):
                # A failure may have been the machine's, or the interruption's.
                done = Series.of(stored).having("ok", "unconverged", "undrawn")
                series.outcomes = {number: x for number, x in done.items() if number in numbers}

    def _save(self, output: Output) -> None:
        journal = {
            "fingerprint": self._fingerprint(),
            "options": asdict(self.options),
            "title": self.title,
            "notes": self.notes,
            "priors": self.priors,
            "series": [vars(series) for series in self.series],
        }
        output.commit({"journal": {JOURNAL: json.dumps(journal)}})

    def run(self, output: Output | None, numbers: Iterable[int] | None = None) -> int:
        """Fit these simulations, or all. Return how many of them were done already."""
        numbers = set(range(self.options.simulations) if numbers is None else numbers)
        if output:
            self._resume(output, numbers)
        pending = sorted(n for n in numbers if any(n not in x.outcomes for x in self.series))
        due, tenth = time.monotonic() + _SECONDS_BETWEEN_SAVES, max(len(numbers) // 10, 1)
        try:
            with threadpool_limits(1):
                for done, number in enumerate(pending, len(numbers) - len(pending)):
                    if done % tenth == 0 or number == pending[0]:
                        self.job.progress.step(f"Fitted {done:,} of {len(numbers):,} simulations")
                    self._fit(number, [x for x in self.series if number not in x.outcomes])
                    if output and (now := time.monotonic()) > due:
                        self._save(output)
                        spent = time.monotonic() - now
                        due = now + max(_SECONDS_BETWEEN_SAVES, _WORK_FOR_EACH_SAVE * spent)
        except BaseException:
            pool.stop_all()
            raise
        for port in self._ports.values():
            port.finish()
        if output:
            self._save(output)
        return len(numbers) - len(pending)

    def _fit(self, number: int, wanting: list[Series]) -> None:
        try:
            simulation = simulate(self.problem.model, self.job.settings.seed, number)
        except Undrawn as reason:
            for series in wanting:
                series.outcomes[number] = Outcome("undrawn", f"{reason}.")
            return
        check = replace(self.job.settings.check, **LIMITS)
        settings = replace(self.job.settings, seed=simulation.seed, check=check)
        plain = for_sampling(simulation.model)
        (truth,) = quantities(plain, simulation.truth)

        @cache
        def tuning() -> Tuning:
            rng, is_tuned = np.random.default_rng(settings.seed), settings.sampler.name == "tuned"
            return prepare(plain, rng, is_tuned, self._collapse)

        def attempt(name: str) -> Outcome:
            if (port := self._ports.get(name)) is None:
                return ranked(
                    Generated(name, plain, tuning(), settings, self._notices), plain, truth
                )
            contender = port.contender(simulation.model, plain, settings, self._notices)
            outcome = ranked(contender, plain, truth)
            port.original.sources.saw(contender.request("files")[0])
            return outcome

        for series in wanting:
            failures = [*series.having("failed").values()]
            if len(failures) >= _PATIENCE and not series.having("ok", "unconverged"):
                series.outcomes[number] = Outcome("failed", f"not tried: {failures[0].problem}")
                continue
            try:
                series.outcomes[number] = attempt(series.name)
            except (HarnessError, ArithmeticError, np.linalg.LinAlgError) as error:
                series.outcomes[number] = Outcome("failed", explain(error), tuple(truth.tolist()))
