"""Turns a written distribution into a Law, and checks it against its arguments and data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from harness.model.dimensions import Dims, along
from harness.model.distributions import BINARY, REAL, WRITABLE, Distribution, Domain
from harness.model.distributions.nesting import CannotNest
from harness.model.expressions import Expr, Ref, call, number, spread
from harness.model.law import Law
from harness.model.tree import Factor, Likelihood, Parameter
from harness.spec import categories, unwritable
from harness.spec.builder import Builder
from harness.spec.inputs import Axis
from harness.spec.joint import JOINT, Joint
from harness.spec.observation import Observation
from harness.spec.shapes import within
from harness.spec.syntax import Node, bind
from harness.spec.wrappers import WRAPPERS, Wrapping

_TRUNCATION = ["lower", "upper"]
NAMES = (*WRITABLE, *WRAPPERS, *JOINT)


def written(node: Node, extra: list[str]) -> tuple[Distribution, dict[str, Node]]:
    """Return a law that wraps no other, and its arguments by name."""
    if node.is_call(*WRAPPERS, *JOINT):
        raise node.error(f"{node.value}() cannot be used here. Write the model out.")
    if node.is_call("horseshoe"):
        raise node.error(
            "horseshoe() is a prior for a formula's `coefficients` together, but for those of mo()."
        )
    if not node.is_call(*WRITABLE):
        if node.kind == "call" and (refusal := unwritable.refusal(node.value, "law")):
            raise node.error(refusal)
        hint = unwritable.hint(node.value, NAMES) if node.kind == "call" else ""
        raise node.error(f"expected a distribution, such as normal(0, 1).{hint}")
    distribution = WRITABLE[node.value]
    return distribution, bind(node, list(distribution.arguments), [], [*_TRUNCATION, *extra])


def keyword(node: Node, name: str) -> Node | None:
    """Return a law's `by` or `where`."""
    return (node.keywords if node.is_call(*NAMES) else written(node, [name])[1]).get(name)


def fixed(builder: Builder, expr: Expr) -> np.ndarray | None:
    """Return an expression's value if it involves no parameter."""
    return builder.fixed(expr)


def argument_of(
    builder: Builder, node: Node, axis: Axis | None, domain: Domain, role: str, literal: str | None
) -> Expr:
    if builder.is_data(node):
        expr = builder.compile(node, axis, literal) if not domain.whole else None
        value = builder.columns.numbers(node)
        if axis and (value.ndim or domain.whole):
            return builder.inputs.column(node, axis, domain, role)
        if value.ndim or not domain.contains(value):
            raise node.error(f"{role} must be {domain.description}, but is {value.flat[0]:g}.")
        return expr or number(float(value))
    if domain.whole:
        raise node.error(f"{role} must come from the data.")
    expr = builder.compile(node, axis, literal)
    if (known := fixed(builder, expr)) is not None and not domain.contains(known).all():
        stray = known[~domain.contains(known)].flat[0]
        raise node.error(f"{role} must be {domain.description}, but is {stray:g}.")
    return expr


def shaped_law(
    builder: Builder, node: Node, axis: Axis | None, owner: str | None, extra: list[str], dims: Dims
) -> tuple[Law, Dims]:
    """Return any law with its value's dimensions, since a law of vectors may add one."""
    if not node.is_call(*JOINT):
        return law_of(builder, node, axis, owner, extra, dims).over(dims), dims
    own = {name: x for name, x in node.keywords.items() if name not in extra}
    return JOINT[node.value](Joint(builder, replace(node, keywords=own), axis, dims, owner))


def law_of(
    builder: Builder,
    node: Node,
    axis: Axis | None,
    owner: str | None,
    extra: list[str],
    dims: Dims | None = None,
) -> Law:
    """Compile a distribution. If it is the prior of `owner`, its numbers become inputs."""
    own_dims = along(axis.dim if axis else None) if dims is None else dims

    def argument(given: Node, name: str, domain: Domain, *more: str) -> Expr:
        role = f"the {name} of {node.value}"
        expr = argument_of(builder, given, axis, domain, role, owner and f"{owner}_{name}")
        return within(builder.inputs, expr, (*own_dims, *more), given)

    def inner(given: Node, *more: str) -> Law:
        return law_of(builder, given, axis, owner, [], (*own_dims, *more)).folded()

    if node.is_call(*WRAPPERS):
        given = node.keywords
        own = {name: x for name, x in given.items() if name not in (*_TRUNCATION, *extra)}
        wrapping = Wrapping(replace(node, keywords=own), builder, axis, inner, argument)
        try:
            law = WRAPPERS[node.value](wrapping)
        except CannotNest as error:
            raise node.error(str(error)) from None
    else:
        distribution, given = written(node, extra)
        domains = distribution.arguments.items()
        law = Law(distribution, tuple(argument(given[name], name, x) for name, x in domains))
    return bounded(builder, law, node, given, argument)


def bounded(
    builder: Builder,
    law: Law,
    node: Node,
    given: dict[str, Node],
    argument: Callable[[Node, str, Domain], Expr],
) -> Law:
    """Return a law cut off at the `lower` and `upper` among `given`. An infinite one is none."""
    given = {
        name: x
        for name, far in zip(_TRUNCATION, (-np.inf, np.inf), strict=True)
        if (x := given.get(name))
        and not (x.text.lstrip("-").lower() == "inf" and np.all(builder.columns.numbers(x) == far))
    }
    compiled = {name: argument(x, name, REAL) for name, x in given.items()}
    law = replace(law, lower=compiled.get("lower"), upper=compiled.get("upper"))
    distribution = law.distribution
    if law.truncated and distribution.having("lowest"):
        raise node.error(f"{distribution.name} has bounds of its own: set `low` and `high`.")
    support = distribution.support
    for name in filter(given.__contains__, _TRUNCATION):
        least, most = builder.range_of(compiled[name])
        value = fixed(builder, compiled[name]) if support.whole else None
        if least < support.low or most > support.high or (value is not None and (value % 1).any()):
            raise given[name].error(
                f"a bound of {distribution.name} must be {support.description}."
            )
    low, high = law.bounds
    if low and high and (width := fixed(builder, high - low)) is not None and (width <= 0).any():
        raise node.error("the lower bound must be below the upper bound.")
    return law


def _guard(builder: Builder, law: Law, node: Node, owner: str) -> None:
    """Give zero density to parameter values that put an argument outside its domain."""
    for (name, domain), expr in zip(law.distribution.arguments.items(), law.arguments, strict=True):
        least, most = builder.range_of(expr)
        margins = [expr - domain.low] * (least < domain.low) + [domain.high - expr] * (
            most > domain.high
        )
        if margins and isinstance(expr, Ref) and expr.name in builder.spec.parameters:
            raise node.error(
                f"the {name} of {law.distribution.name} must be {domain.description}, but the prior"
                f" of {expr.name!r} allows other values. Use a distribution such as"
                f" {'half_normal' if domain.high > 1 else 'beta'}, or add bounds with lower= and"
                " upper=."
            )
        for margin in margins:
            term = call("log", 1 - call("positive", -margin))
            builder.factors.append(
                Factor(builder.inputs.claim(f"{owner}_{name}_valid"), term, owner, "guard")
            )


def _log_mass(builder: Builder, law: Law, node: Node) -> Expr:
    """Return the log of the probability that a truncation keeps."""
    distribution = law.distribution
    if distribution.is_improper:
        return number(0)
    is_bounded = distribution.having("trials") or distribution.support is BINARY
    is_from_one = law.lower and not law.upper and np.all(fixed(builder, law.lower) == 1)
    if distribution.support.whole and is_from_one and not is_bounded:
        return call("log1m_exp", distribution.log_zero(*law.arguments))
    if distribution.tails is None and distribution.nesting == "mixture":
        raise node.error("to truncate a mixture, each law must have no bounds, and be truncatable.")
    if distribution.tails is None:
        raise node.error(
            f"{distribution.name} cannot be truncated. Every continuous law can be, and of the"
            " counts poisson and negative_binomial."
        )
    return distribution.log_kept(law.lower, law.upper, *law.arguments)


def complete(builder: Builder, law: Law, node: Node, owner: str, *along_dims: str | None) -> None:
    """Add the factors that a law's density needs beyond its formula."""
    dims = along(*along_dims)
    _guard(builder, law, node, owner)
    if law.truncated and any(fixed(builder, expr) is None for expr in law.exprs):
        term = -_log_mass(builder, law, node)
        if len(dims) > 1:
            term = spread(term, dims)
        elif dims and not term.dim:
            term = builder.inputs.count(f"{owner}_count", dims[0]) * term
        name = builder.inputs.claim(f"{owner}_truncation")
        builder.factors.append(Factor(name, term, owner, "normaliser"))


def add_parameter(builder: Builder, name: str, law: Law, node: Node, *dims: str | None) -> Expr:
    if law.distribution.support.whole:
        raise node.error("a parameter must be continuous: these samplers cannot draw counts.")
    if law.distribution.has_atom:
        raise node.error("a parameter must be continuous: these samplers cannot draw an exact 0.")
    complete(builder, law, node, name, *dims)
    return builder.add_parameter(Parameter(name, along(*dims), law))


def add_likelihood(seen: Observation, law: Law, node: Node) -> None:
    builder, response, axis = seen.builder, seen.response, seen.axis
    distribution, inputs = law.distribution, builder.inputs
    if distribution.is_improper or distribution.having("lowest"):
        raise node.error(f"{distribution.name} cannot be a likelihood.")
    if distribution.event and (stated := seen.weight or seen.cens):
        raise stated.error("these rows have one joint law, so none can be weighted or censored.")
    if not distribution.has_categories:
        column = seen.column(distribution, distribution.name)
    elif seen.cens or law.truncated:
        raise node.error("categories cannot be censored or truncated.")
    else:
        column, law = categories.matched(inputs, response, axis, law)
    values = inputs.items[column.name].value
    limits = [
        ("at least its lower bound", law.lower, 1),
        ("at most its upper bound", law.upper, -1),
    ]
    for rule, bound, sign in [*limits, ("at most its number of trials", law.first("trials"), -1)]:
        if bound is not None:
            if (limit := fixed(builder, bound)) is None:
                raise node.error("the bounds of a likelihood must not depend on parameters.")
            inputs.check(
                response, axis, sign * (values - limit) >= 0, f"the response must be {rule}"
            )
    if all(fixed(builder, expr) is not None for expr in law.exprs):
        raise node.error("this likelihood involves no parameter, so the data would go unused.")
    if seen.cens:
        low, high = (
            far if bound is None else fixed(builder, bound)
            for bound, far in zip(law.limits, (-np.inf, np.inf), strict=True)
        )
        law = seen.censored(law, values, low, high)
    weight, first = seen.weights()[0], len(builder.factors)
    complete(builder, law, node, column.name, None if weight else axis.dim)
    builder.factors[first:] = map(seen.weighted, builder.factors[first:])
    builder.likelihoods.append(Likelihood(column, law, weight, weight))
