"""Compiles a graph into the C functions that nutpie calls.

nutpie's own compiler chains one Numba function for each data array, which takes a minute for a
dozen arrays and cannot be cached. One function that unpacks them all takes a second.
"""

import ctypes
import itertools
from functools import cache
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from numba import types
from nutpie.compile_pymc import CompiledPyMCModel, address_as_void_pointer
from pymc.pytensorf import compile as compile_graph

from harness.arrays import Array
from harness.backends.pymc.graph import Graph

_DOUBLES = types.CPointer(types.double)
# nutpie reads any positive status as a divergence.
_WRAPPER = """
def log_density(size, point, gradient, value, table):
    addresses = carray(table, {count}, np.int64)
    try:
        result, slopes = function(*((carray(point, {dimension}),){arrays}))
    except Exception:
        return 1
    value[0] = check = result.item()
    for i in range({dimension}):
        gradient[i] = slopes[i]
        check += 0.0 * slopes[i]
    return 0 if np.isfinite(check) else 4
"""


def _copy(size: int, expanded: int, point: Any, out: Any, table: Any) -> int:
    for i in range(size):
        out[i] = point[i]
    return 0


@cache
def _expander() -> Any:
    return numba.cfunc(types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr))(
        _copy
    )


class Native:
    def __init__(self, graph: Graph) -> None:
        self.dimension = graph.dimension
        z = pt.tensor("z", shape=(self.dimension,), dtype="float64")
        inputs = [pt.tensor(shape=x.shape, dtype=x.dtype.name) for x in graph.example]
        value = graph.log_density(z, inputs)
        outputs = [value, pt.grad(value, z, disconnected_inputs="ignore")]
        function = compile_graph([z, *inputs], outputs, mode="NUMBA", on_unused_input="ignore")
        arrays = [
            f"carray(pointer(addresses[{i}]), {x.shape}, np.dtype('{x.dtype.name}'))"
            for i, x in enumerate(graph.example)
        ]
        scope = {
            "np": np,
            "carray": numba.carray,
            "pointer": address_as_void_pointer,
            "function": function.vm.jit_fn,
        }
        # Numba cannot read the bytecode of a call with more than 30 arguments written out.
        tuples = "".join(f" + ({', '.join(some)},)" for some in itertools.batched(arrays, 25))
        exec(_WRAPPER.format(count=len(arrays), dimension=self.dimension, arrays=tuples), scope)
        signature = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
        self._log_density, self._expand = numba.cfunc(signature)(scope["log_density"]), _expander()

    def bound(self, inputs: list[Array]) -> CompiledPyMCModel:
        """Return the model that nutpie samples. It keeps the arrays alive."""
        shape = (self.dimension,)
        return CompiledPyMCModel(
            dims={},
            compiled_logp_func=self._log_density,
            compiled_expand_func=self._expand,
            initial_point_func=lambda _: np.zeros(shape),
            shared_data={str(i): array for i, array in enumerate(inputs)},
            shared_var_keys={},
            user_data=np.array([array.ctypes.data for array in inputs], dtype=np.int64),
            n_expanded=self.dimension,
            shape_info=(["point__"], [slice(0, self.dimension)], [shape]),
            logp_func=None,
            expand_func=None,
            _n_dim=self.dimension,
            _shapes={"point__": shape},
            _coords={},
            reparameterized_names=[],
        )

    def evaluate(self, code: CompiledPyMCModel, point: Array) -> tuple[float, Array]:
        arrays = [np.array(point), np.full(len(point), np.nan), np.full(1, np.nan)]
        pointers = [array.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for array in arrays]
        self._log_density.ctypes(len(point), *pointers, code.user_data.ctypes.data)
        return float(arrays[2][0]), arrays[1]
