"""The runner of an emcee program written by hand."""

import numpy as np

from harness.arrays import Values
from harness.backends import nearby
from harness.backends.emcee.runner import EmceeRunner
from harness.backends.protocol import POINT, Loader, Plan, Port, imported_files


class EmceePort(EmceeRunner):
    def parameters(self) -> list[str]:
        if self._constrain is None:
            return list(self._sizes)
        with np.errstate(all="ignore"):
            return [*self._values(self._centre()[None]), POINT]

    def files(self) -> list[str]:
        return imported_files()

    def nearby(self, plan: Plan) -> Values | None:
        walkers = np.concatenate([item.positions for item in self._ensembles if item])
        points = nearby.points(walkers[0], walkers.std(axis=0), plan.seed)
        if points is None:
            return None
        return self._values(points) | ({POINT: points} if self._constrain else {})


RUNNER: Loader[Port] = EmceePort
