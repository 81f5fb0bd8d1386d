"""Lowers the sections of a spec that are written out: parameters, likelihood and derived."""

from functools import partial

from harness.model.dimensions import along
from harness.model.expressions import Expr, Ref
from harness.model.law import Law
from harness.model.tree import Likelihood, Quantity
from harness.spec import laws
from harness.spec import parameters as shaped
from harness.spec.builder import Builder
from harness.spec.correlation import Correlation
from harness.spec.inputs import Axis
from harness.spec.observation import KEYWORDS, Observation
from harness.spec.recipes import Column, Matrix
from harness.spec.schema import as_mapping, expression
from harness.spec.syntax import Node, parse


def declare_parameters(builder: Builder, parameters: dict[str, Node]) -> None:
    # For each correlated effect, its matrix and the effect that comes before it.
    joint: dict[str, tuple[Correlation, Node | None]] = {}

    def make(name: str, node: Node) -> Expr:
        axis, dims = shaped.shape_of(builder, node)
        law, dims = laws.shaped_law(builder, node, axis, name, shaped.KEYWORDS, dims)
        if name in joint:
            correlation, previous = joint[name]
            is_plain = not (law.truncated or "ordered" in node.keywords)
            if not (law.distribution.is_gaussian and is_plain and len(dims) == 1):
                raise node.error("a correlated effect must be normal(loc, scale, by=group).")
            if previous and builder.meaning(previous.value, previous).dims != dims:
                raise node.error(
                    f"{name!r} and {previous.value!r} are correlated, so they need the same `by`."
                )
            law = correlation.conditional(Ref(dims, name), law)
        ref = shaped.add(builder, name, law, node, dims)
        builder.outputs[name] = Quantity(name, name, dims, ref, True, node.text)
        return ref

    for name, node in parameters.items():
        builder.makers[name] = partial(make, name, node)
    for members, prior in builder.spec.correlated:
        correlation = Correlation(builder, "cor", [m.value for m in members.children], prior)
        for previous, member in zip((None, *members.children), members.children, strict=False):
            if member.value not in parameters or member.value in joint or len(members.children) < 2:
                raise member.error("expected two or more parameters, each correlated only once.")
            joint[member.value] = correlation, previous
        last = members.children[-1]
        for name in correlation.output_names():
            builder.makers[name] = partial(_correlation, builder, name, last)


def _correlation(builder: Builder, name: str, last_effect: Node) -> Expr:
    builder.meaning(last_effect.value, last_effect)
    source = builder.outputs[name].source
    assert isinstance(source, Expr)
    return source


def add_likelihoods(builder: Builder) -> None:
    for key, node in builder.spec.likelihood.items():
        known = builder.columns.knows(key) and "`" not in key
        responses = parse(f"[`{key}`]" if known else f"[{key}]", builder.spec.place("likelihood"))
        axis = builder.inputs.rows(key, laws.keyword(node, "where"))
        if len(responses.children) != 1:
            _add_several(builder, responses, node, axis)
            continue
        extra = ["where", *KEYWORDS]
        law, dims = laws.shaped_law(builder, node, axis, None, extra, (axis.dim,))
        if law.distribution.event and not (law.distribution.is_joint_normal and len(dims) == 1):
            raise node.error(
                "one response takes a law of numbers, or multivariate_normal with a covariance of"
                " the rows. For several responses, write `a, b: multivariate_normal(...)`."
            )
        seen = Observation(builder, axis, *responses.children, *map(node.keywords.get, KEYWORDS))
        laws.add_likelihood(seen, law, node)


def _add_several(builder: Builder, responses: Node, node: Node, axis: Axis) -> None:
    """Add the likelihood of several columns, which have one joint law in each row."""
    inputs, names = builder.inputs, tuple(item.text for item in responses.children)
    if len(set(names)) < max(2, len(names)) or responses.keywords:
        raise responses.error("expected one response, or several different ones.")
    dim = inputs.stated(names)
    law, _ = laws.shaped_law(builder, node, axis, None, ["where"], (axis.dim, dim))
    if not law.distribution.is_joint_normal:
        raise node.error("several responses need multivariate_normal, or a line each.")
    if all(builder.fixed(expr) is not None for expr in law.exprs):
        raise node.error("this likelihood involves no parameter, so the data would go unused.")
    recipe = Matrix(
        tuple(Column(((item, None),), ((item.text, None),)) for item in responses.children)
    )
    recipe.check(builder.columns, axis.rows)
    builder.likelihoods.append(Likelihood(inputs.declare("Y", recipe, axis, dim), law))


def _is_worth_reporting(builder: Builder, expr: Expr) -> bool:
    """What runs along rows is not, nor is a kernel."""
    axes = [builder.inputs.axes[dim] for dim in expr.dims if dim in builder.inputs.axes]
    return not (any(axis.is_each_row for axis in axes) or (len(axes) == 2 and axes[0] is axes[1]))


def add_reported(builder: Builder) -> None:
    """Report the definitions that have no rows, and then the derived quantities."""
    spec = builder.spec
    for name, node in spec.define.items():
        if name not in builder.columns.formulas:
            if name not in builder.defined_names:
                builder.definition(name, builder.inputs.rows("", None))
            expr = builder.defined_names[name]
            if _is_worth_reporting(builder, expr):
                builder.outputs[name] = Quantity(name, name, expr.dims, expr, False, node.text)

    def make(name: str, node: Node) -> Expr:
        axis = builder.natural_axis(node)
        source: Expr | Law
        if node.is_call(*laws.NAMES):
            stated, dims = shaped.shape_of(builder, node)
            axis, dims = stated or axis, dims or along(axis.dim if axis else None)
            source, dims = laws.shaped_law(builder, node, axis, name, shaped.SHAPE, dims)
            if source.distribution.event == 2:
                raise node.error("a correlation matrix must be a parameter.")
            if source.distribution.draw is None:
                raise node.error("nothing can be drawn from an improper distribution.")
        else:
            source = builder.compile(node, axis)
            dims = source.dims
        builder.outputs[name] = Quantity(name, name, dims, source, False, node.text)
        return Ref(dims, f"output {name}")

    for name, node in spec.derived.items():
        if name in builder.makers:
            raise node.error(f"{name!r} is already the name of a parameter.")
        builder.makers[name] = partial(make, name, node)
    for name, node in spec.derived.items():
        builder.meaning(name, node)


def group_expressions(builder: Builder) -> dict[str, dict[str, Expr]]:
    place = builder.spec.place("analysis")
    wanted = as_mapping(builder.spec.config.get("analysis"), place).get("by_group")
    result: dict[str, dict[str, Expr]] = {}
    for title, series in as_mapping(wanted, f"{place}.by_group").items():
        for label, text in as_mapping(series, f"{place}.by_group.{title}").items():
            node = expression(text, f"{place}.by_group.{title}.{label}")
            expr = builder.compile(node, builder.natural_axis(node))
            if expr.dim is None or any(
                e.dim != expr.dim for e in result.setdefault(title, {}).values()
            ):
                raise node.error("each of these must have a value for every level of one group.")
            result[title][label] = expr
    return result
