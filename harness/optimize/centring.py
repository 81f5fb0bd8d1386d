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

_FAMILIES = ("normal", "student_t", "cauchy", "laplace")


def effects(model: Model) -> list[Parameter]:
    """Return the parameters whose location-scale prior has a scale that is itself sampled."""
    exprs = [*model.density_exprs, *model.definitions.values()]
    in_products = {node.vector for e in exprs for node in walk(e) if isinstance(node, Product)}
    return [
        parameter
        for parameter in model.parameters
        if parameter.law.distribution.name in _FAMILIES
        and not parameter.law.truncated
        and model.parameters_in(parameter.law.named["scale"])
        and parameter.ref not in in_products
    ]


@dataclass(frozen=True, eq=False)
class Recentred:
    original: Model
    model: Model
    # Each new parameter, in terms of the original ones.
    inverses: dict[str, Expr]

    def moved(self, points: Array) -> Array:
        """Map points of the original model's layout to this one's."""
        scope = constrain(self.original, points)
        scope |= self.model.data
        raws = {name: evaluate(expr, scope) for name, expr in self.inverses.items()}
        return unconstrain(self.model, {**{n: scope[n] for n in self.original.slices}, **raws})


def recentred(model: Model, weights: dict[str, float]) -> Recentred:
    inputs, inverses = dict(model.inputs), {}
    steps: list[Parameter | Definition] = []
    for step in model.steps:
        if not isinstance(step, Parameter) or step.name not in weights:
            steps.append(step)
            continue
        w = Ref(None, model.fresh(f"{step.name}_centred"))
        raw = Ref(step.dim, model.fresh(f"{step.name}_raw"))
        inputs[w.name] = Input(np.array(weights[step.name]))
        *others, loc, scale = step.law.arguments
        stretch = scale ** (1 - w)
        if loc == number(0):
            raw_loc, value, inverses[raw.name] = loc, stretch * raw, step.ref / stretch
        else:
            inverses[raw.name] = w * loc + (step.ref - loc) / stretch
            if isinstance(loc, Call):
                steps.append(Definition(name := model.fresh(f"{step.name}_mean"), loc))
                loc = Ref(loc.dim, name)
            raw_loc, value = w * loc, loc + stretch * (raw - w * loc)
        law = replace(step.law, arguments=(*others, raw_loc, scale**w))
        steps += [Parameter(raw.name, step.dim, law), Definition(step.name, value)]
    return Recentred(model, replace(model, inputs=inputs, steps=tuple(steps)), inverses)


def best_weight(scales: Array, typical: Array, precision: Array) -> float:
    """Return the weight that makes the effects' spread independent of their scale.

    That is the share of their precision that the data supply. It is taken at a low value of the
    scale, since that is where a centred effect forms a funnel.
    """
    information = np.maximum(precision - typical**-2, 0) * np.quantile(scales, 0.1, axis=0) ** 2
    weight = float(np.mean(information / (1 + information)))
    return 0.0 if weight < 0.1 else 1.0 if weight > 0.9 else round(weight, 2)
