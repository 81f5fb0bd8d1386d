"""Draws parameters from the prior and data from those, and works out the quantities to rank."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array, Values
from harness.errors import InputError
from harness.model.evaluate import Scope, evaluate, log_likelihood, sum_rows
from harness.model.expressions import Expr
from harness.model.recovery import hidden, stand_ins
from harness.model.simulate import draw, draw_parameter
from harness.model.tree import Model, Quantity
from harness.optimize.collapse import collapsed
from harness.optimize.stable import for_sampling

LOG_LIKELIHOOD = "log likelihood"
# The simulations that are tried before any fit, and the numbers that are evaluated at once.
REHEARSED, _CELLS = 200, 100_000


class Undrawn(Exception):
    """The prior led to numbers that floating point, or a backend, cannot hold."""


@dataclass(frozen=True, eq=False)
class Simulation:
    # The model on the simulated response. All else, the priors' numbers too, is as it was built.
    model: Model
    # With axes (1, element).
    truth: Values
    # For its fits.
    seed: int


def simulate(model: Model, seed: int, number: int) -> Simulation:
    """This takes the model as it was written, so that the rewrites are under test too."""
    rng, scope = np.random.default_rng([seed, 4, number]), Scope(model)
    inputs, name = dict(model.inputs), ""
    try:
        with np.errstate(all="ignore"):
            for parameter in model.parameters:
                name = parameter.name
                scope[name] = draw_parameter(parameter, scope, 1, rng)
                if not np.isfinite(scope[name]).all():
                    raise Undrawn(f"{name} could not be drawn from its prior")
            for likelihood in model.likelihoods:
                name, support = likelihood.response.name, likelihood.law.distribution.support
                real = inputs[name].value
                drawn = draw(likelihood.law, scope, (1, real.size), rng).reshape(real.shape)
                if np.isnan(drawn).any():
                    raise Undrawn(f"{name} could not be drawn, since its law was too extreme")
                if not support.contains(drawn).all():
                    raise Undrawn(f"a simulated {name} was not {support.description}")
                inputs[name] = replace(inputs[name], value=drawn.astype(real.dtype))
    except (ValueError, OverflowError):  # As NumPy's generators refuse a huge rate.
        raise Undrawn(f"{name} could not be drawn, since its law was too extreme") from None
    truth = {name: scope[name] for name in model.slices}
    return Simulation(replace(model, inputs=inputs), truth, int(rng.integers(2**62)))


def rehearse(model: Model, seed: int, count: int, max_lost: float) -> bool:
    """Refuse priors too wide to simulate. Say whether collapsed rows keep their shapes."""
    count, reasons, shapes = min(count, REHEARSED), Counter[str](), set[object]()
    for number in range(count):
        try:
            simulated = simulate(model, seed, number).model
        except Undrawn as reason:
            reasons[str(reason)] += 1
            continue
        if len(shapes) < 2:
            with np.errstate(all="ignore"):
                inputs = collapsed(for_sampling(simulated)).inputs
            shapes.add(tuple((name, item.value.shape) for name, item in inputs.items()))
    if reasons.total() > max_lost * count:
        raise InputError(
            f"The model cannot be calibrated: {reasons.total()} of {count} simulations gave no"
            f" usable data, most often because {reasons.most_common(1)[0][0]}. Use narrower priors."
        )
    return len(shapes) == 1


def _ranked(model: Model) -> list[Quantity]:
    """Return the sampled quantities, and the parameters that none of those stands for."""
    reported = [item for item in model.outputs if item.sampled and isinstance(item.source, Expr)]
    rest = [item for item in hidden(model) if item.name not in stand_ins(model)]
    return [*reported, *(Quantity(p.name, p.name, p.dims, p.ref, True) for p in rest)]


def labels_of(model: Model) -> list[str]:
    labels = []
    for item in _ranked(model):
        axes = [model.labels.get(dim) or range(1, model.size(dim) + 1) for dim in item.dims]
        for index in np.ndindex(*map(len, axes)):
            where = ",".join(str(axis[i]) for axis, i in zip(axes, index, strict=True))
            labels.append(f"{item.label}[{where}]" if index else item.label)
    return labels + [LOG_LIKELIHOOD] * bool(model.likelihoods)


def _log_likelihood(model: Model, values: Values, count: int) -> Array:
    scope, responses = Scope(model, values), {item.response.name for item in model.likelihoods}
    terms = [(log_likelihood(item, scope), item.term_dims) for item in model.likelihoods]
    terms += [(evaluate(f.expr, scope), f.expr.dims) for f in model.factors if f.owner in responses]
    return np.broadcast_to(sum(sum_rows(x, model.size(*dims)) for x, dims in terms), count)


@np.errstate(all="ignore")
def quantities(model: Model, values: Values) -> Array:
    """Return what is ranked, with axes (draw, quantity), from the parameters' values.

    The log likelihood sees faults that no parameter's ranks do, such as data that go unused
    (Modrák and others).
    """
    count, scope, columns = len(next(iter(values.values()))), Scope(model, values), []
    for item in _ranked(model):
        assert isinstance(item.source, Expr)
        value = evaluate(item.source, scope)
        value = value if item.element is None else value[..., item.element, None]
        columns.append(np.broadcast_to(value, (count, model.size(*item.dims))))
    if model.likelihoods:
        pieces = min(count, 1 + count * model.widest // _CELLS)
        parts = [
            _log_likelihood(model, {name: x[rows] for name, x in values.items()}, len(rows))
            for rows in np.array_split(np.arange(count), pieces)
        ]
        columns.append(np.concatenate(parts)[:, None])
    return np.hstack(columns)
