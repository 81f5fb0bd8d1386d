"""The laws that take other laws as arguments, as in zero_inflated(poisson(rate), zi)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from harness.model.distributions import PROBABILITY, Distribution, excess_zeros
from harness.model.expressions import Expr
from harness.model.law import Law
from harness.spec import category_laws, mixtures
from harness.spec.builder import Builder
from harness.spec.inputs import Axis
from harness.spec.syntax import Node, bind


class Wrapping(NamedTuple):
    """A wrapper's call, less the keywords that any law takes, and the means to compile it."""

    node: Node
    builder: Builder
    axis: Axis | None
    # Compiles an inner law, with any bounds folded into its distribution.
    # Both may be given one more dimension, which their arguments may then run along.
    law: Callable[..., Law]
    # Compiles an argument of the wrapper's own, given its name and its domain.
    argument: Callable[..., Expr]


def _with_zeros(wrap: Callable[[Distribution], Distribution], share: str, call: Wrapping) -> Law:
    given = bind(call.node, ["law", share], [], [])
    inner = call.law(given["law"])
    own = call.argument(given[share], share, PROBABILITY)
    return Law(wrap(inner.distribution), (*inner.arguments, own))


def _of_categories(call: Wrapping) -> Law:
    return category_laws.LAWS[call.node.value](call.builder, call.node, call.axis)


# Each may raise `CannotNest`, which is then reported at its call.
WRAPPERS: dict[str, Callable[[Wrapping], Law]] = {
    "mixture": lambda x: mixtures.mixture(x.builder, x.node, x.axis, x.law, x.argument),
    "zero_inflated": partial(_with_zeros, excess_zeros.zero_inflated, "zi"),
    "hurdle": partial(_with_zeros, excess_zeros.hurdle, "hu"),
    **dict.fromkeys(category_laws.LAWS, _of_categories),
}
