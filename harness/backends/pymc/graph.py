"""A PyMC model's log density over one flat vector of whitened coordinates.

Whatever involves only data is worked out beforehand. PyTensor folds such terms when data are
constants, but would repeat them at every gradient when data are `pm.Data`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import graph_replace, rewrite_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.basic import ScalarFromTensor

from harness.arrays import Array
from harness.optimize.gaussian import Gaussian, coloured

_UNCOMPILED = pytensor.Mode("py", None)


def _is_array_of_data(variable: Any) -> bool:
    is_tensor = isinstance(variable.type, pt.TensorType)
    return is_tensor and any(isinstance(x, SharedVariable) for x in ancestors([variable]))


class Graph:
    def __init__(self, model: pm.Model, gaussian: Gaussian) -> None:
        self.model, self._is_bent = model, gaussian.bend is not None
        self._logp = rewrite_graph(
            model.logp(), include=["canonicalize", "stabilize", "local_remove_check_parameter"]
        )
        varying = set(model.value_vars)
        fixed: dict[Any, None] = {}
        for node in toposort([self._logp]):
            # One position becomes a scalar, which cannot be an input. The array behind it can.
            if varying.intersection(node.inputs) or isinstance(node.op, ScalarFromTensor):
                varying.update(node.outputs)
                fixed |= {x: None for x in node.inputs if x not in varying and _is_array_of_data(x)}
        self._fixed = list(fixed)
        self._precompute = pytensor.function([], self._fixed, mode=_UNCOMPILED)
        dims = [model.named_vars_to_dims.get(variable.name) for variable in model.free_RVs]
        self._sizes = [len(model.coords[dim[0]]) if dim else 1 for dim in dims]
        self.dimension = sum(self._sizes)
        self.example = self.inputs({}, gaussian)

    def inputs(self, data: Mapping[str, Any], gaussian: Gaussian) -> list[Array]:
        """Return the arrays that the density reads, for this data and preconditioner."""
        for variable in self.model.data_vars:
            if variable.name in data:
                variable.set_value(np.asarray(data[variable.name], variable.dtype))
        with np.errstate(all="ignore"):
            return [np.array(x, order="C") for x in (*self._precompute(), *gaussian.arrays)]

    def log_density(self, z: Any, inputs: list[Any]) -> Any:
        changes = dict(zip(self._fixed, inputs, strict=False))
        point, jacobian = coloured(z, inputs[len(changes) :], self._is_bent, pt, pt.linalg)
        start = 0
        for variable, size in zip(self.model.value_vars, self._sizes, strict=True):
            changes[variable] = point[start : start + size] if variable.ndim else point[start]
            start += size
        return graph_replace(self._logp, changes, strict=False) + jacobian
