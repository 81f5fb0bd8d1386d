"""The runner of a PyMC program written by hand."""

import numpy as np

from harness.arrays import Values
from harness.backends import nearby
from harness.backends.protocol import (
    Batch,
    Loader,
    Plan,
    Port,
    imported_files,
    stacked,
)
from harness.backends.pymc.stock import StockRunner, interpreted

# Enough for a rough sd of each coordinate.
_KEPT_DRAWS = 20


class PyMCPort(StockRunner):
    def parameters(self) -> list[str]:
        return [x.name for x in self._model.free_RVs]

    def files(self) -> list[str]:
        return imported_files()

    def sample(self, plan: Plan) -> Batch:
        batch = super().sample(plan)
        assert not isinstance(batch.draws, np.ndarray)
        gap = max(1, plan.draws // _KEPT_DRAWS)
        self._kept = [batch.draws[name][0, 0, ::gap].copy() for name in self.parameters()]
        return batch

    def nearby(self, plan: Plan) -> Values | None:
        model = self._model
        transforms = [model.rvs_to_transforms[x] for x in model.free_RVs]
        unconstrain = interpreted(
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
        return stacked([self._constrain(point) for point in points])


RUNNER: Loader[Port] = PyMCPort
