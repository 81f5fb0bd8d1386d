"""Lowers the sections of a spec that are written out: parameters, likelihood and derived."""

from functools import partial

from harness.model.dimensions import along
from harness.model.expressions import Expr, Ref
from harness.model.law import Law
from harness.model.tree import Quantity
from harness.spec import laws
from harness.spec.builder import Builder
from harness.spec.correlation import Correlation
from harness.spec.schema import as_mapping, expression
from harness.spec.syntax import Node, parse


def declare_parameters(builder: Builder, parameters: dict[str, Node]) -> None:
    # For each correlated effect, its matrix and the effect that comes before it.
    joint: dict[str, tuple[Correlation, Node | None]] = {}

    def make(name: str, node: Node) -> Expr:
        by = laws.keyword(node, "by")
        axis = builder.inputs.group(by) if by else None
        dim = axis.dim if axis else None
        law = laws.law_of(builder, node, axis, name, ["by"])
        if name in joint:
            correlation, previous = joint[name]
            if not law.distribution.is_gaussian or law.truncated or dim is None:
                raise node.error("a correlated effect must be normal(loc, scale, by=group).")
            if previous and builder.meaning(previous.value, previous).dim != dim:
                raise node.error(
                    f"{name!r} and {previous.value!r} are correlated, so they need the same `by`."
                )
            law = correlation.conditional(Ref(along(dim), name), law)
        ref = laws.add_parameter(builder, name, law, node, dim)
        builder.outputs[name] = Quantity(name, name, along(dim), ref, True, node.text)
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
        response = parse(f"`{key}`" if known else key, builder.spec.place("likelihood"))
        axis = builder.inputs.rows(key, laws.keyword(node, "where"))
        law = laws.law_of(builder, node, axis, None, ["where"])
        laws.add_likelihood(builder, response, law, node, axis)


def add_reported(builder: Builder) -> None:
    """Report the definitions that have no rows, and then the derived quantities."""
    spec = builder.spec
    for name, node in spec.define.items():
        if name not in builder.columns.formulas:
            if name not in builder.defined_names:
                builder.definition(name, builder.inputs.rows("", None))
            expr = builder.defined_names[name]
            if expr.dim is None or expr.dim in builder.inputs.labels:
                builder.outputs[name] = Quantity(name, name, expr.dims, expr, False, node.text)

    def make(name: str, node: Node) -> Expr:
        axis = builder.natural_axis(node)
        source: Expr | Law
        if node.is_call(*laws.NAMES):
            source = laws.law_of(builder, node, axis, name, ["by"])
            if source.distribution.draw is None:
                raise node.error("nothing can be drawn from an improper distribution.")
        else:
            source = builder.compile(node, axis)
        dim = axis.dim if axis else None
        builder.outputs[name] = Quantity(name, name, along(dim), source, False, node.text)
        return Ref(along(dim), f"output {name}")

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
