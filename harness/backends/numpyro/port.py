"""The runner of a NumPyro program written by hand."""

import jax
import numpy as np

from harness.arrays import Values
from harness.backends import nearby
from harness.backends.numpyro import compiled
from harness.backends.numpyro.stock import StockRunner
from harness.backends.protocol import Loader, Plan, Port, imported_files
from harness.system.cache import digest

# The code that was last compiled with its varying inputs traced, under a digest of all else.
_latest: dict[str, compiled.Functions] = {}


class NumPyroPort(StockRunner):
    def _compile(self, settings: object) -> tuple[compiled.Functions, bool]:
        program = self.program
        if not program.varying or "data" in (arguments := self._sites.arguments):
            return super()._compile(settings)
        traced = {name: x for name, x in arguments.items() if name in program.varying}
        fixed = {
            name: np.asarray(x).tobytes() for name, x in arguments.items() if name not in traced
        }
        key = digest(program.source, program.shapes, fixed, settings)
        self._data = jax.device_put(traced)
        if key in _latest:
            return _latest[key], False
        try:
            functions, _ = super()._compile(settings)
        except (TypeError, IndexError):  # It needs their values, as NumPy or a mask does.
            self._data = {}
            return super()._compile(settings)
        _latest.clear()
        return _latest.setdefault(key, functions), True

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
