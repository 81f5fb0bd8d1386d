"""What a model's form says about its posterior, before any point is looked at."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Array
from harness.model.distributions import Role
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Call, Expr, Op, Product, Take
from harness.model.law import Law
from harness.model.operations import OPERATIONS
from harness.model.sparsity import local_parameters
from harness.model.tree import Model

# A concave law is so in these arguments.
_CENTRES: tuple[Role, ...] = ("location", "level")


def multipliers(model: Model) -> set[str]:
    """Return the scales of effects that are written in their non-centred form, as sd * z[g]."""

    def is_fixed_at(expr: Expr, value: float) -> bool:
        return not model.parameters_in(expr) and bool(np.all(evaluate(expr, Scope(model)) == value))

    standard = {
        p.name
        for p in model.parameters
        if p.dims and p.law.distribution.is_gaussian and p.law.is_plain
        if is_fixed_at(p.law["location"], 0) and is_fixed_at(p.law["scale"], 1)
    }
    positive = {p.name for p in model.parameters if not p.dims and p.law.bounds[0]}
    if not (standard and positive):
        return set()
    degree, plain, shaped = _degrees(model, model.slices.keys() - standard), set[str](), set[str]()
    for node in set(model.nodes):
        is_product = isinstance(node, Call) and node.function == "multiply" and degree(node) == 1
        if is_product and (names := model.parameters_in(node)) <= standard | positive:
            own = {getattr(model.resolved(x), "name", "") for x in model.factors_of(node)}
            # A Gaussian process also has a length scale, which is no factor of its own.
            (plain if names - standard <= own else shaped).update(names - standard)
    return plain - shaped


def prior_spreads(model: Model) -> set[str]:
    """Return the parameters that set the scale or shape of a prior."""
    laws = (parameter.law for parameter in model.parameters)
    return multipliers(model) | model.parameters_in(
        *(x for law in laws for x in law.having("scale", "rate", "shape", "exponent"))
    )


def own_scales(model: Model) -> set[str]:
    """Return the vectors that give each coefficient a scale of its own, as in a horseshoe."""
    vectors = {p.name for p in model.parameters if p.dims and p.law.bounds[0]}
    return vectors and vectors & prior_spreads(model) - set(local_parameters(model))


def likelihood_spreads(model: Model) -> set[str]:
    return model.parameters_in(
        *(x for item in model.likelihoods for x in item.law.having("scale", "shape"))
    )


def _scalars(model: Model, names: set[str]) -> set[str]:
    return names & {parameter.name for parameter in model.parameters if parameter.dim is None}


def spreads(model: Model) -> set[str]:
    """Return the scale and shape parameters, of priors and of likelihoods, but those by group."""
    return _scalars(model, prior_spreads(model) | likelihood_spreads(model)) | own_scales(model)


def scales(model: Model) -> set[str]:
    """Return a hierarchical model's scale parameters, whose joint mode would mislead."""
    is_hierarchical = _scalars(model, prior_spreads(model)) or own_scales(model)
    return spreads(model) if is_hierarchical else set()


def _degrees(model: Model, held: set[str]) -> Callable[[Expr], int]:
    """Return a measure of expressions in the other parameters: constant, linear, or 2 and up."""
    known = {name: int(name not in held) for name in model.slices}

    def degree(expr: Expr) -> int:
        if isinstance(expr, Take | Product):
            return degree(expr.vector)
        if isinstance(expr, Op):
            degrees = [degree(argument) for argument in expr.arguments]
            if OPERATIONS[expr.operation].is_linear:
                return max(degrees, default=0)
            return sum(degrees) if expr.operation == "inner" else 2 * any(degrees)
        if not isinstance(expr, Call):
            return known.get(getattr(expr, "name", ""), 0)
        degrees = [degree(argument) for argument in expr.arguments]
        if expr.function in ("add", "subtract", "negate"):
            return max(degrees)
        if expr.function == "multiply" or (expr.function == "divide" and not degrees[1]):
            return sum(degrees)
        return 2 * any(degrees)

    for name, expr in model.definitions.items():
        known[name] = degree(expr)
    return degree


def is_concave(model: Model, held: set[str]) -> bool:
    """Whether the density is log-concave in the other parameters, wherever these are held."""
    degree = _degrees(model, held)

    def is_at_least_one(expr: Expr) -> bool:
        return not model.parameters_in(expr) and bool(np.all(evaluate(expr, Scope(model)) >= 1))

    def suits(law: Law, is_free: bool) -> bool:
        degrees = {name: degree(expr) for name, expr in law.named.items()}
        if any(degree(bound) for bound in law.limits if bound):
            return False
        return not (is_free or any(degrees.values())) or (
            law.distribution.is_concave
            and all(
                x <= (name in law.distribution.having(*_CENTRES)) for name, x in degrees.items()
            )
            and all(map(is_at_least_one, law.having("exponent")))
        )

    return (
        all(suits(p.law, p.name not in held) for p in model.parameters)
        and all(suits(likelihood.law, False) for likelihood in model.likelihoods)
        and not any(degree(factor.expr) for factor in model.factors)
    )


def has_one_mode(model: Model) -> bool:
    """Whether that is proved. It never is where a scale is sampled."""
    return is_concave(model, set())


def bent(model: Model) -> set[str]:
    """Return parameters that leave the density log-concave once they are held: few, if it can."""
    held = set(model.slices)
    for parameter in sorted(model.parameters, key=lambda p: -model.size(*p.dims)):
        if is_concave(model, held - {parameter.name}):
            held.remove(parameter.name)
    return held


def nonlinear(model: Model) -> set[str]:
    """Return the parameters that a likelihood's centre is not linear in, even one at a time."""
    centres = [expr for item in model.likelihoods for expr in item.law.having(*_CENTRES)]
    return {
        name
        for name in model.parameters_in(*centres) - prior_spreads(model)
        if max(map(_degrees(model, model.slices.keys() - {name}), centres)) > 1
    }


def coordinates(model: Model, names: set[str]) -> Array:
    is_named = np.zeros(model.dimension, dtype=bool)
    for name in names:
        is_named[model.slices[name]] = True
    return np.flatnonzero(is_named)


def all_but(model: Model, held: set[str]) -> Array:
    """Mark the coordinates that stay free when these parameters are held."""
    return ~np.isin(np.arange(model.dimension), coordinates(model, held))
