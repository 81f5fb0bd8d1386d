"""The runner of a NumPyro program written by hand."""

import jax
import numpy as np

from harness.arrays import Values
from harness.backends import nearby
from harness.backends.numpyro.stock import StockRunner
from harness.backends.protocol import Loader, Plan, Port, imported_files


class NumPyroPort(StockRunner):
    def parameters(self) -> list[str]:
        return list(self._sites.shapes)

    def files(self) -> list[str]:
        return imported_files()

    def nearby(self, plan: Plan) -> Values | None:
        state = self._states[0]
        # NumPyro keeps one diagonal for all the sites, in an order of its own.
        ((names, diagonal),) = state.adapt_state.inverse_mass_matrix.items()
        ends = np.cumsum([np.size(state.z[name]) for name in names])
        scales = dict(zip(names, np.split(np.sqrt(diagonal), ends[:-1]), strict=True))
        points = nearby.points(self._sites.flat(state.z), self._sites.flat(scales), plan.seed)
        if points is None:
            return None
        values = jax.jit(jax.vmap(lambda point: self._sites.values(point, {})))(points)
        return {name: np.asarray(x) for name, x in values.items()}


RUNNER: Loader[Port] = NumPyroPort
