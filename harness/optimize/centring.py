"""Puts each group effect anywhere between its centred and its non-centred form.

With weight w, the sampled variable is raw ~ family(w * loc, scale ** w), after Gorinova, Moore
and Hoffman (2020). The weight is an input, so choosing it compiles nothing.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array
from harness.model.evaluate import constrain, evaluate, unconstrain
from harness.model.expressions import Call, Expr, Product, Ref, number, walk
from harness.model.tree import Definition, Input, Model, Parameter
from harness.optimize.conditioning import Conditioned


def effects(model: Model, in_products: bool = False) -> list[Parameter]:
    """Return the parameters whose location-scale prior has a scale that is itself sampled.

    Those that a matrix multiplies are apart, since recentring them leaves the sparse derivatives.
    """
    exprs = [*model.density_exprs, *model.definitions.values()]
    multiplied = {node.vector for e in exprs for node in walk(e) if isinstance(node, Product)}
    return [
        parameter
        for parameter in model.parameters
        if parameter.law.distribution.is_location_scale
        and parameter.law.is_plain
        and model.parameters_in(parameter.law["scale"])
        and (parameter.ref in multiplied) == in_products
    ]


@dataclass(frozen=True, eq=False)
class Recentred:
    original: Model
    model: Model
    # Each new parameter, in terms of the original ones.
    inverses: dict[str, Expr]
    weights: dict[str, float]
    # The rewrite that made `original`, if one did. `moved` then starts from before it.
    earlier: Conditioned | None = None

    def moved(self, points: Array) -> Array:
        """Map points of the original model's layout to this one's."""
        scope = constrain(self.original, self.earlier.moved(points) if self.earlier else points)
        scope |= self.model.data
        raws = {name: evaluate(expr, scope) for name, expr in self.inverses.items()}
        return unconstrain(self.model, {**{n: scope[n] for n in self.original.slices}, **raws})


def recentred(model: Model, weights: dict[str, float]) -> Recentred:
    inputs, inverses = dict(model.inputs), {}
    steps: list[Parameter | Definition] = []

    def named(expr: Expr, name: str) -> Expr:
        if not isinstance(expr, Call):
            return expr
        steps.append(Definition(model.fresh(name), expr))
        return Ref(expr.dims, steps[-1].name)

    for step in model.steps:
        if not isinstance(step, Parameter) or step.name not in weights:
            steps.append(step)
            continue
        w = Ref((), model.fresh(f"{step.name}_centred"))
        raw = Ref(step.dims, model.fresh(f"{step.name}_raw"))
        inputs[w.name] = Input(np.array(weights[step.name]))
        loc, scale = step.law["location"], step.law["scale"]
        inverses[raw.name] = w * loc + (step.ref - loc) / scale ** (1 - w)
        loc, scale = named(loc, f"{step.name}_mean"), named(scale, f"{step.name}_sd")
        raw_loc = loc if loc == number(0) else w * loc
        value = loc + scale ** (1 - w) * (raw - raw_loc)
        law = step.law.replacing(location=raw_loc, scale=scale**w)
        steps += [Parameter(raw.name, step.dims, law), Definition(step.name, value)]
    return Recentred(model, replace(model, inputs=inputs, steps=tuple(steps)), inverses, weights)


def best_weight(residuals: Array, precision: Array, typical: Array, scales: Array) -> float:
    """Return the weight that leaves the effects' posterior closest to a Gaussian.

    `residuals` are draws of the effects about their prior mean, with the scale held at `typical`.
    `precision` is each effect's given everything else, and `scales` are draws of the scale.
    """
    levels, spread = residuals.shape[1], residuals
    if levels > 1:
        # Their common level is often confounded with an intercept, which says nothing of a funnel.
        spread = (residuals - residuals.mean(axis=1, keepdims=True)) / np.sqrt(1 - 1 / levels)
    # A centred effect forms a funnel where the scale is low and the data say little.
    low = np.quantile(scales, 0.1, axis=0)
    information = np.maximum(1 / spread.var(axis=0) - typical**-2, 0) * low**2
    freed = float(np.mean(1 / (1 + information)))
    if freed < 0.6:
        # A non-centred one forms a curved ridge where it is tightly tied to other parameters.
        freed /= max(1, float(np.mean(residuals.var(axis=0) * precision * (low / typical) ** 2)))
    return 0.0 if freed > 0.9 else 1.0 if freed < 0.1 else round(1 - freed, 2)
