"""Gives a program written by hand each simulation's data, and never the real response."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness import backends
from harness.backends import pool
from harness.calibration.refusals import sources
from harness.errors import InputError
from harness.fitting.by_hand import ByHand
from harness.fitting.offer import read_json, table_inputs
from harness.model.tree import Model
from harness.settings import Settings
from harness.spec.build import Problem
from harness.system.progress import Progress


class Port:
    """It keeps one worker for all simulations."""

    def __init__(self, original: ByHand, problem: Problem) -> None:
        given = original.settings.contenders[original.name]
        self.entry: Mapping[str, Any] = given if isinstance(given, Mapping) else {"path": given}
        self.original, self.problem = original, problem
        self._worker: pool.Worker | None = None
        model, first = problem.model, backends.printer_type(original.program.backend).first_index
        self._table = table_inputs(problem.columns, first)
        self._responses = {item.response.name for item in model.likelihoods}
        # A column of failures goes too, since the simulated successes would not fit it.
        made = sources(problem.design, self._responses)
        for trials in (x for item in model.likelihoods for x in item.law.having("trials")):
            own = sources(problem.design, model.reads(trials))
            made |= own if own & made else set()
        read = model.reads(*(x for item in model.likelihoods for x in item.law.exprs))
        counted = model.reads(*(x for item in model.likelihoods for x in item.law.having("trials")))
        made -= sources(problem.design, read - counted)
        self._withheld = {problem.columns.table.find(header) for header in made}
        self._refuse_own_response()

    def _refuse_own_response(self) -> None:
        data = self.entry.get("data") or {}
        own = read_json(Path(data).expanduser()) if isinstance(data, str) else data
        real = {name: self.problem.model.data[name] for name in self._responses}
        for key, value in own.items():
            is_copy = any(np.ndim(value) and np.array_equal(value, x) for x in real.values())
            if is_copy or (key in real and not isinstance(value, str)):
                raise InputError(
                    f"contenders.{self.original.name}.data: {key} holds the real response, so the"
                    f" program would never see a simulated one. Give it by name, as {min(real)}."
                )

    def _offer(self, simulated: Model) -> dict[str, Any]:
        """A response's column is on offer only if the model takes all of it, as it is."""
        columns, design = self.problem.columns, self.problem.design
        offer = {name: x for name, x in self._table.items() if name not in self._withheld}
        for header in self._withheld & self._table.keys():
            real = self._table[str(header)]
            column = np.full(len(real), np.nan)
            for name in self._responses & design.entries.keys():
                rows = columns.meeting(design.conditions[design.entries[name].dim])[columns.kept]
                is_own = header in map(columns.table.find, sources(design, {name}))
                if is_own and np.array_equal(real[rows], self.problem.model.data[name]):
                    column[rows], kind = simulated.data[name], simulated.data[name].dtype
            if not np.isnan(column).any():
                offer[str(header)] = column.astype(kind)
        return offer

    def contender(
        self, simulated: Model, plain: Model, settings: Settings, progress: Progress
    ) -> ByHand:
        name, offer = self.original.name, self._offer(simulated)
        contender = ByHand(name, self.entry, settings, progress, offer, plain, None)
        program, real = contender.program, self.original.program.inputs
        varying = [
            key for key, x in program.inputs.items() if not np.array_equal(x, real.get(key, ()))
        ]
        contender.program = replace(program, varying=tuple(varying))
        if self._worker is None or self._worker.process.poll() is not None:
            self.finish()
            self._worker = pool.private_worker(contender.program.backend)
        contender.borrow(self._worker)
        return contender

    def finish(self) -> None:
        if self._worker:
            pool.dismiss(self._worker)
