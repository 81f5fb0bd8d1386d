"""The laws of a category, as a likelihood that is written out names them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from harness.model.distributions import categories
from harness.model.expressions import Expr, Ref, call
from harness.model.law import Law
from harness.spec.builder import Builder
from harness.spec.inputs import Axis
from harness.spec.shapes import described, within
from harness.spec.syntax import Node, bind
from harness.spec.unwritable import hint

_TRIES = 50


def _rows(node: Node, axis: Axis | None) -> Axis:
    if axis is None or axis.group:
        raise node.error(f"{node.value}() can only be a likelihood.")
    return axis


def _cumulative(builder: Builder, node: Node, axis: Axis | None) -> Law:
    rows, inputs = _rows(node, axis), builder.inputs
    given = bind(node, ["eta", "thresholds"], ["link"], [])
    word = given.get("link")
    if word and word.literal not in categories.LINKS:
        raise word.error(f"{word.literal!r} is not known.{hint(word.literal, categories.LINKS)}")
    link = word.literal if word else "logit"
    eta = within(inputs, builder.compile(given["eta"], rows), (rows.dim,), given["eta"])
    cuts = builder.compile(given["thresholds"], rows)
    if len(cuts.dims) != 1 or cuts.dim in inputs.axes:
        raise given["thresholds"].error(
            f"the thresholds are one vector, but this has {described(inputs, cuts.dims)}."
        )
    if (np.diff(builder.tried(cuts, _TRIES)) < 0).any():
        raise given["thresholds"].error(
            "the thresholds must rise, as they do under normal(0, 5, by=3, ordered=true)."
        )
    return Law(categories.cumulative(link), (eta, cuts))


def _by_category(builder: Builder, node: Node, axis: Axis | None, name: str) -> Expr:
    rows, given = _rows(node, axis), bind(node, [name], [], [])[name]
    value = builder.compile(given, rows)
    if value.dims[:-1] not in ((), (rows.dim,)) or value.dims[-1:] in ((), (rows.dim,)):
        raise given.error("expected a value for each category, as in c(0, a + b * x, c + d * x).")
    return value


def _named(builder: Builder, eta: Expr) -> Expr:
    """A program may read it once for each row."""
    return eta if isinstance(eta, Ref) else builder.add_definition("log_odds", eta)


def _categorical(builder: Builder, node: Node, axis: Axis | None, is_logit: bool) -> Law:
    value = _by_category(builder, node, axis, "eta" if is_logit else "p")
    if is_logit:
        return Law(categories.CATEGORICAL, (_named(builder, value),))
    tried = builder.tried(value, _TRIES).reshape(-1, builder.inputs.sizes[value.dims[-1]])
    if (tried < 0).any() or (np.abs(tried.sum(axis=1) - 1) > 1e-6).any():
        raise node.error(
            "the probabilities must be positive and sum to 1, as under dirichlet. For log odds, "
            "write categorical_logit()."
        )
    return Law(categories.CATEGORICAL, (_named(builder, call("log", value)),))


LAWS: dict[str, Callable[[Builder, Node, Axis | None], Law]] = {
    "cumulative": _cumulative,
    "categorical": partial(_categorical, is_logit=False),
    "categorical_logit": partial(_categorical, is_logit=True),
}
