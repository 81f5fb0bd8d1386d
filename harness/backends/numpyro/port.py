"""The runner of a NumPyro program written by hand."""

import jax
import numpy as np

from harness.arrays import Values
from harness.backends import nearby
from harness.backends.numpyro.runner import NumPyroRunner
from harness.backends.protocol import Plan, imported_files


class NumPyroPort(NumPyroRunner):
    def parameters(self) -> list[str]:
        return list(self._kernel.shapes)

    def files(self) -> list[str]:
        return imported_files()

    def nearby(self, plan: Plan) -> Values | None:
        state = self._states[0]
        scale = np.sqrt(state.adapt_state.inverse_mass_matrix)
        points = nearby.points(np.asarray(state.z), scale, plan.seed)
        if points is None:
            return None
        values = jax.jit(jax.vmap(lambda point: self._kernel.values(point, {})))(points)
        return {name: np.asarray(x) for name, x in values.items()}


RUNNER = NumPyroPort
