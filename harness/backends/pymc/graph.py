"""A PyMC model's log density over one flat vector, whitened if there is a preconditioner.

Whatever involves only data is worked out beforehand. PyTensor folds such terms when data are
constants, but would repeat them at every gradient when data are `pm.Data`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import SharedVariable
from pytensor.graph import graph_replace, rewrite_graph
from pytensor.graph.traversal import ancestors, toposort

from harness.arrays import Array
from harness.optimize.bend import bent
from harness.optimize.gaussian import Gaussian

_UNCOMPILED = pytensor.Mode("py", None)


def _whitening(gaussian: Gaussian | None) -> list[Array]:
    if gaussian is None:
        return []
    gathers = [array for pair in zip(*gaussian.gathers(), strict=True) for array in pair]
    rest = gaussian.bend.arrays() if gaussian.bend else gathers
    return [gaussian.mean, gaussian.shared, gaussian.loading, *rest]


def _is_array_of_data(variable: Any) -> bool:
    is_tensor = isinstance(variable.type, pt.TensorType)
    return is_tensor and any(isinstance(x, SharedVariable) for x in ancestors([variable]))


class Graph:
    def __init__(self, model: pm.Model, gaussian: Gaussian | None) -> None:
        self.model, self._is_bent = model, bool(gaussian and gaussian.bend)
        self._logp = rewrite_graph(
            model.logp(), include=["canonicalize", "stabilize", "local_remove_check_parameter"]
        )
        varying = set(model.value_vars)
        fixed: dict[Any, None] = {}
        for node in toposort([self._logp]):
            if varying.intersection(node.inputs):
                varying.update(node.outputs)
                fixed |= {x: None for x in node.inputs if x not in varying and _is_array_of_data(x)}
        self._fixed = list(fixed)
        self._precompute = pytensor.function([], self._fixed, mode=_UNCOMPILED)
        dims = [model.named_vars_to_dims.get(variable.name) for variable in model.free_RVs]
        self._sizes = [len(model.coords[dim[0]]) if dim else 1 for dim in dims]
        self.dimension = sum(self._sizes)
        self.example = self.inputs({}, gaussian)

    def inputs(self, data: Mapping[str, Any], gaussian: Gaussian | None) -> list[Array]:
        """Return the arrays that the density reads, for this data and preconditioner."""
        for variable in self.model.data_vars:
            if variable.name in data:
                variable.set_value(np.asarray(data[variable.name], variable.dtype))
        with np.errstate(all="ignore"):
            return [np.array(x, order="C") for x in (*self._precompute(), *_whitening(gaussian))]

    def log_density(self, z: Any, inputs: list[Any]) -> Any:
        point, changes = z, dict(zip(self._fixed, inputs, strict=False))
        whitening, jacobian = inputs[len(changes) :], 0.0
        if self._is_bent:
            mean, _, loading, *bend = whitening
            point, jacobian = bent(mean + loading @ z, bend, pt)
        elif whitening:
            mean, shared, loading, *gathers = whitening
            point = mean + loading @ (z[shared] if gathers else z)
            for weights, positions in zip(gathers[::2], gathers[1::2], strict=True):
                point += weights * z[positions]
        start = 0
        for variable, size in zip(self.model.value_vars, self._sizes, strict=True):
            changes[variable] = point[start : start + size] if variable.ndim else point[start]
            start += size
        return graph_replace(self._logp, changes, strict=False) + jacobian

    def support_point(self) -> Array:
        """Return the point that PyMC jitters to start its chains."""
        model = self.model
        values = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
        return np.concatenate(
            [np.ravel(x) for x in pytensor.function([], values, mode=_UNCOMPILED)()]
        )
