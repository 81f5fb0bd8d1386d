"""Compiles a Stan program with CmdStan, and evaluates its density."""

import tempfile
import weakref
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.backends.protocol import (
    LAYOUT_POINTS,
    Densities,
    Plan,
    Probe,
    Program,
)
from harness.backends.stan import cmdstan, toolchain
from harness.backends.stan.data import Data, to_json
from harness.errors import BackendError

# CmdStan's default of 8 digits would flatten a narrow posterior far from zero.
DIGITS = 17

type Evaluate = Callable[[str, dict[str, Any]], Array | None]


class Compiled:
    def __init__(self, program: Program, plan: Plan, notify: Callable[[str], None]) -> None:
        self.program, self._gaussian = program, plan.gaussian
        # The run's seed alone, so that all of its programs simulate the same transformed data.
        self._data_seed = replace(plan, seed=plan.seed[:1]).chain_seed(0)
        self.versions = {"cmdstan": toolchain.activate(notify)}
        source = (plan.gaussian and program.whitened) or program.source
        self._executable, self.compiled = toolchain.executable(
            source, program.path, plan.gaussian is not None, notify
        )
        scratch = tempfile.TemporaryDirectory()
        weakref.finalize(self, scratch.cleanup)
        self._folder = Path(scratch.name)
        self._declared: dict[str, Any] = {
            "inputs": program.inputs,
            "parameters": program.names.values(),
        }
        if program.path:
            self._declared = toolchain.declarations(program.path)
        self._inputs = Data(program, self._declared["inputs"], may_branch=True)

    def _write(self, name: str, text: str) -> Path:
        (path := self._folder / name).write_text(text)
        return path

    def log_density(self, probe: Probe) -> Densities | None:
        standard = self._gaussian and self._gaussian.standard()
        data = self._write("probe.json", self._inputs.text(standard))

        def evaluate(kind: str, content: dict[str, Any], jacobian: bool = True) -> Array | None:
            """Return a row for each point: its log density, and then its gradient."""
            points = self._write("points.json", to_json(content))
            arguments = ["log_prob", f"{kind}_params={points}", f"jacobian={int(jacobian)}"]
            arguments += ["random", f"seed={self._data_seed}"]
            try:
                output = self._folder / "density.csv"
                return cmdstan.run(self._executable, arguments, data, output, DIGITS).table
            except BackendError:
                return None

        if not self.program.path:
            table = _at_points(probe, evaluate)
            if self._gaussian or _is_laid_out(probe, table, evaluate):
                return Densities(table[:, 0], table[:, 1:])
        own = probe.only(dict.fromkeys(self._declared["parameters"]))
        rows = [evaluate("constrained", x, jacobian=False) for x in own.each()] if own else []
        if own is None or all(row is None for row in rows):
            return None
        values = np.array([-np.inf if row is None else row[0, 0] for row in rows])
        return Densities(values, over=tuple(own.values))


def _at_points(probe: Probe, evaluate: Evaluate) -> Array:
    assert probe.points is not None
    count, size = probe.points.shape
    table = evaluate("unconstrained", {"params_r": probe.points})
    if table is not None and table.shape == (count, 1 + size):
        return table
    table = np.full((count, 1 + size), np.nan)
    for i, point in enumerate(probe.points):
        row = evaluate("unconstrained", {"params_r": point})
        if row is not None and row.size == 1 + size:
            table[i] = row[0]
    return table


def _is_laid_out(probe: Probe, table: Array, evaluate: Evaluate) -> bool:
    """CmdStan cannot constrain a point. In the shared layout, the values give the same rows."""
    found = [evaluate("constrained", values) for values in probe.each()[:LAYOUT_POINTS]]
    rows = [row[0] for row in found if row is not None and row.size == table.shape[1]]
    if len(rows) < len(found):
        return False
    # At the mode the gradient is only rounding, so each column has one tolerance.
    own = table[: len(rows)]
    return bool((np.abs(own - rows) <= 1e-9 + 1e-6 * np.abs(own).max(axis=0)).all())
