"""Which priors are assumptions that could sway a result, and which are a hierarchy's structure."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from harness.analysis.draws import thinned
from harness.arrays import Array, Values
from harness.model import algebra
from harness.model.evaluate import Scope, evaluate, log_density, log_likelihood
from harness.model.expressions import Call, Expr, Ref, operands, walk
from harness.model.law import Law
from harness.model.recovery import line_through, stand_ins
from harness.model.simulate import draw_prior
from harness.model.tree import Model, Parameter
from harness.optimize.structure import own_scales

# How near to a bound a draw must be to feel it, in posterior sds.
_NEAR = 0.2


def in_likelihood(model: Model) -> set[str]:
    """Return the parameters that the data depend on directly."""
    return model.parameters_in(*(expr for item in model.likelihoods for expr in item.exprs))


def _spread(law: Law) -> tuple[Expr, ...]:
    """Return the arguments that say how alike the values of a law are."""
    return tuple(law.having("exponent") or law.having("scale")) or law.arguments


def _non_centred(model: Model) -> dict[str, set[str]]:
    """Return each group effect that the model itself multiplies by a sampled sd, with that sd."""
    arguments = [expr for item in model.likelihoods for expr in item.law.arguments]
    noise = {expr.name for expr in arguments if isinstance(expr, Ref)}
    sds = {p.name for p in model.parameters if p.dim is None and p.law.bounds[0]} - noise
    vectors = {p.name for p in model.parameters if p.dim and not model.parameters_in(*p.law.exprs)}
    found: dict[str, set[str]] = {}
    roots = [*arguments, *model.definitions.values()] if sds and vectors else []
    for node in (node for root in roots for node in walk(root)):
        if isinstance(node, Call) and node.function == "multiply":
            sides = [model.parameters_in(side) for side in node.arguments]
            for one, other in (sides, sides[::-1]):
                if len(one) == 1 and one <= vectors and other & sds and not other & vectors:
                    found[next(iter(one))] = other & sds
    return found


def pooled(model: Model) -> set[str]:
    """Return the parameters whose spread is learned from the values themselves."""
    ignored = in_likelihood(model) | stand_ins(model).keys()
    spreads = {p.name: model.parameters_in(*_spread(p.law)) - ignored for p in model.parameters}
    members: Counter[str] = Counter()
    for parameter in model.parameters:
        members.update(dict.fromkeys(spreads[parameter.name], model.size(*parameter.dims)))
    centred = {name for name, own in spreads.items() if any(members[x] > 1 for x in own)}
    # White noise stands for a multivariate normal vector, whose covariance may be learned.
    white = {
        p.name
        for p in model.parameters
        if p.behind and p.law.is_free_by_element and _roots_in(model, p.behind[1])
    }
    return centred | white | _non_centred(model).keys() | own_scales(model)


def _roots_in(model: Model, expr: Expr) -> set[str]:
    return model.parameters_in(*operands(expr)[:1])


def _by_label(model: Model, parameter: Parameter, terms: Array) -> dict[str, Array]:
    """Return terms with axes (draw, element) under the names that a user knows them by."""
    own = [o for o in model.outputs if o.sampled and o.source == parameter.ref]
    return {o.label: terms.sum(axis=1) if o.element is None else terms[:, o.element] for o in own}


def _log_jacobian(parameter: Parameter, scope: Scope) -> Array | float:
    """A prior is stated for a correlation matrix, and sampled through its Cholesky factor."""
    if parameter.law.distribution.event < 2:
        return 0.0
    diagonal = evaluate(algebra.diagonal(parameter.ref), scope)
    return np.asarray(np.log(diagonal) @ np.arange(diagonal.shape[-1])[::-1])


def log_priors(model: Model, draws: Values) -> dict[str, Array]:
    """Return the log density of each prior but those of pooled effects, by label."""
    scope, hidden, structure = Scope(model, draws), stand_ins(model), pooled(model)
    priors: dict[str, Array] = {}
    for parameter in model.parameters:
        name, law = parameter.name, parameter.law
        if name in structure or not law.arguments:
            continue
        shape = (len(draws[name]), model.size(*parameter.term_dims))
        density = np.broadcast_to(log_density(law, scope[name], scope, parameter.dims), shape)
        for factor in filter(lambda f: f.owner == name, model.factors):
            shared_by = 1 if factor.expr.dim else shape[1]
            density = density + evaluate(factor.expr, scope) / shared_by
        if name in hidden:
            # The prior was stated for the correlations, so its density must be theirs.
            slope = line_through(model, name, hidden[name], draws)[1]
            priors[hidden[name].label] = (density - np.log(np.abs(slope)))[:, 0]
        elif parameter.behind:
            priors[parameter.behind[0]] = density.sum(axis=1) - _log_jacobian(parameter, scope)
        else:
            priors |= _by_label(model, parameter, density) or {name: density.sum(axis=1)}
    return priors


def _is_forced(model: Model, name: str, beyond: Array, draws: Values) -> bool:
    """Whether the rest of the model is undefined just past a bound, as it is for an sd below 0."""
    scope = Scope(model, {**thinned(draws, 1), name: beyond[:1]})
    terms = [log_likelihood(item, scope) for item in model.likelihoods]
    terms += [log_density(p.law, scope[p.name], scope, p.dims) for p in model.parameters]
    terms += [evaluate(factor.expr, scope) for factor in model.factors]
    return not all(np.isfinite(term).all() for term in terms)


def walls(model: Model, draws: Values) -> dict[str, Array]:
    """Return, for each prior with stated bounds, the log weight of moving them in by one sd.

    A power leaves a bound where it is, so power-scaling alone cannot see one. The weight is a
    first-order one, and is smoothed over the draws that lie near the bound.
    """
    scope, sds = Scope(model, draws), set().union(*_non_centred(model).values())
    found: dict[str, Array] = {}
    for parameter in model.parameters:
        law, x = parameter.law, draws[parameter.name]
        stated = law.stated_bounds
        weights = []
        for bound, inwards in zip(stated, (1, -1), strict=True):
            if bound is not None:
                edge, reach = evaluate(bound, scope), _NEAR * x.std(axis=0)
                beyond = np.broadcast_to(edge - inwards * 1e-6 * reach, x.shape)
                is_sign = parameter.name in sds and not np.any(edge)
                if not (is_sign or _is_forced(model, parameter.name, beyond, draws)):
                    weights.append(-np.exp(-inwards * (x - edge) / reach) / _NEAR)
        if weights:
            found |= _by_label(model, parameter, np.sum(weights, axis=0))
    return found


def _is_exchangeable(model: Model, parameter: Parameter) -> bool:
    if not parameter.law.distribution.is_elementwise:
        return False
    last = parameter.dims[-1]
    with np.errstate(all="ignore"):
        scope = draw_prior(model, 8, np.random.default_rng(0))
        values = [evaluate(x, scope) for x in parameter.law.exprs if x.dims[-1:] == (last,)]
    rows = (np.reshape(x, (-1, model.size(last))) for x in values if np.shape(x)[-1:] > (1,))
    return not any((np.ptp(x, axis=1) > 0).any() for x in rows)


def undrawable(model: Model, parameter: Parameter) -> Iterator[str]:
    """Say why a parameter cannot be drawn from its prior, if it cannot."""
    law = parameter.law
    own = [x.label for x in model.outputs if x.sampled and x.source == parameter.ref]
    name = ", ".join(own[:5]) or parameter.name
    if law.distribution.is_improper and all(law.limits):
        yield f"the prior of {name} is flat between bounds. Write it as uniform(low, high)"
    elif law.distribution.is_improper:
        yield f"the prior of {name} is improper, so it has no draws. Give it a proper one"
    elif law.distribution.draw is None:
        yield f"the prior of {name}, {law.distribution.name}, cannot be drawn from"
    elif law.ordered and not _is_exchangeable(model, parameter):
        yield (
            f"{name} is ordered and its elements have different laws, so sorted draws do not follow"
            " its prior. Give them all the same law"
        )
