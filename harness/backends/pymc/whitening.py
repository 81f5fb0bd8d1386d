"""Wraps a PyMC model in whitened coordinates, since nutpie accepts no metric of ours."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import graph_replace, rewrite_graph
from pytensor.graph.traversal import ancestors, toposort

from harness.arrays import Array
from harness.optimize.gaussian import Gaussian


def _whitening_inputs(gaussian: Gaussian) -> dict[str, Array]:
    weights, positions = gaussian.gathers()
    arrays = {"mean": gaussian.mean, "shared": gaussian.shared, "loading": gaussian.loading}
    for k in range(len(weights)):
        arrays |= {f"weights_{k}": weights[k], f"positions_{k}": positions[k]}
    return {f"whitening_{name}__": np.ascontiguousarray(x) for name, x in arrays.items()}


def _fixed_shape(name: str, value: Array) -> Any:
    return pytensor.shared(value, name=name, shape=value.shape)


class Whitened:
    """The same density over z, with everything that involves only data worked out beforehand."""

    def __init__(self, model: pm.Model, sizes: list[int], gaussian: Gaussian) -> None:
        rewrites = ["canonicalize", "stabilize", "local_remove_check_parameter"]
        logp = rewrite_graph(model.logp(), include=rewrites)
        varying = set(model.value_vars)
        fixed: dict[Any, None] = {}
        for node in toposort([logp]):
            if varying.intersection(node.inputs):
                varying.update(node.outputs)
                fixed |= {x: None for x in node.inputs if x not in varying and _is_array_of_data(x)}
        self._sources = {x.name: x for x in ancestors(fixed) if isinstance(x, SharedVariable)}
        self._precompute = pytensor.function([], list(fixed), mode=pytensor.Mode("py", None))
        self.inputs = {name: _fixed_shape(name, x) for name, x in self.values({}, gaussian).items()}
        mean, shared, loading, *gathers = list(self.inputs.values())[len(fixed) :]
        with pm.Model() as self.model:
            z = pm.Flat("point__", shape=len(gaussian.mean))
            point = mean + loading @ (z[shared] if gathers else z)
            for weights, positions in zip(gathers[::2], gathers[1::2], strict=True):
                point += weights * z[positions]
            changes, start = dict(zip(fixed, self.inputs.values(), strict=False)), 0
            for variable, size in zip(model.value_vars, sizes, strict=True):
                changes[variable] = point[start : start + size] if variable.ndim else point[start]
                start += size
            pm.Potential("density__", graph_replace(logp, changes, strict=False))

    def values(self, data: Mapping[str, Any], gaussian: Gaussian) -> dict[str, Array]:
        for name in data.keys() & self._sources.keys():
            self._sources[name].set_value(np.asarray(data[name], self._sources[name].dtype))
        with np.errstate(all="ignore"):
            fixed = {f"fixed_{i}__": np.array(x, order="C") for i, x in enumerate(self._precompute())}
        return fixed | _whitening_inputs(gaussian)


def _is_array_of_data(variable: Any) -> bool:
    is_tensor = isinstance(variable.type, pt.TensorType)
    return is_tensor and any(isinstance(x, SharedVariable) for x in ancestors([variable]))
