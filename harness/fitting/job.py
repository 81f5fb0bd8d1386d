"""One job: from a checked model and settings to a finished run."""

from __future__ import annotations

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from harness.agreement import verdict
from harness.backends import pool
from harness.errors import listed
from harness.fitting import densities, matching, rounds
from harness.fitting.by_hand import ByHand
from harness.fitting.contender import guarded
from harness.fitting.preparation import Preparation
from harness.fitting.record import record
from harness.store.run import Run


class Job(Preparation):
    def run(self) -> Run:
        try:
            with threadpool_limits(1):
                self.compile()
                matching.check_waived(self.settings.check.waive, self.contenders, self.plain)
                if self.plain and self.tuning:
                    self.progress.step("Comparing the programs' densities")
                    rng = np.random.default_rng([self.settings.seed, 1])
                    densities.check_against_model(self.live, self.plain, self.tuning, rng)
                comparison = rounds.run(
                    self.contenders,
                    self.settings,
                    self.progress,
                    self._after_first_round,
                    self.tuning,
                )
                rounds.repeat_timings(self.live, self.settings)
        except BaseException:
            pool.stop_all()
            raise
        for contender in self.live:
            contender.finish()
        standings = {c.name: c.standing for c in self.contenders}
        decided = verdict.decide(standings, comparison, self.coverage)
        decided.explanation.extend(f"{why} It sat out." for why in self.sat_out.values())
        decided.explanation.extend(self.tuning.remarks() if self.tuning else [])
        self.progress.step("Summarising")
        return record(self, comparison, decided)

    def compile(self) -> None:
        self.progress.step(f"Compiling for {listed([c.name for c in self.live], 10)}")
        with contextlib.ExitStack() as stack:
            threads = ThreadPoolExecutor(self.settings.cores)
            stack.callback(threads.shutdown, wait=False, cancel_futures=True)
            # The slowest compilers go first.
            ordered = sorted(self.live, key=lambda c: -c.backend.compile_cost)
            for contender in ordered:
                contender.start()
            list(threads.map(lambda contender: guarded(contender, contender.load), ordered))

    def _after_first_round(self) -> None:
        if self.plain is None:
            densities.check_against_each_other([c for c in self.live if isinstance(c, ByHand)])
        self.coverage = matching.match(self.contenders, self.plain)
