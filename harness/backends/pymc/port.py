"""The runner of a PyMC program written by hand."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor
from pytensor.compile.mode import Mode

from harness.arrays import Values
from harness.backends import nearby
from harness.backends.protocol import Batch, Densities, Plan, Probe, imported_files
from harness.backends.pymc.runner import PyMCRunner

# Enough for a rough sd of each coordinate.
_KEPT_DRAWS = 20


def _interpreted(inputs: list[Any], outputs: list[Any]) -> Callable[..., list[Any]]:
    """So few calls would not repay compiling."""
    function: Callable[..., list[Any]] = pytensor.function(
        inputs, outputs, Mode("py", None), on_unused_input="ignore", allow_input_downcast=True
    )
    return function


class PyMCPort(PyMCRunner):
    def parameters(self) -> list[str]:
        return [x.name for x in self._model.free_RVs]

    def files(self) -> list[str]:
        return imported_files()

    def log_density(self, probe: Probe) -> Densities | None:
        # PyMC will not copy a model that has starting values, and the density needs none.
        starts = self._model.rvs_to_initial_values
        kept = dict(starts)
        starts.update(dict.fromkeys(kept))
        try:
            return super().log_density(probe)
        finally:
            starts.update(kept)

    def sample(self, plan: Plan) -> Batch:
        batch = super().sample(plan)
        assert not isinstance(batch.draws, np.ndarray)
        gap = max(1, plan.draws // _KEPT_DRAWS)
        self._kept = [batch.draws[name][0, 0, ::gap].copy() for name in self.parameters()]
        return batch

    def nearby(self, plan: Plan) -> Values | None:
        model = self._model
        transforms = [model.rvs_to_transforms[x] for x in model.free_RVs]
        unconstrain = _interpreted(
            model.free_RVs,
            [
                transform.forward(x, *x.owner.inputs) if transform else x
                for x, transform in zip(model.free_RVs, transforms, strict=True)
            ],
        )
        free = [unconstrain(*draw) for draw in zip(*self._kept, strict=True)]
        flat = np.array([np.concatenate([np.ravel(x) for x in draw]) for draw in free])
        is_real = np.concatenate([np.full(np.size(x), x.dtype.kind == "f") for x in free[0]])
        points = nearby.points(flat[-1], flat.std(axis=0) * is_real, plan.seed)
        if points is None:
            return None
        named = [*model.free_RVs, *model.deterministics]
        evaluate = _interpreted(model.value_vars, model.replace_rvs_by_values(named))
        parts = np.split(points, np.cumsum([np.size(x) for x in free[0]])[:-1], axis=1)
        shaped = [part.reshape(-1, *np.shape(x)) for part, x in zip(parts, free[0], strict=True)]
        rows = [evaluate(*point) for point in zip(*shaped, strict=True)]
        return {x.name: np.array([row[i] for row in rows]) for i, x in enumerate(named)}


RUNNER = PyMCPort
