"""All that the harness knows of a distribution. No other module goes by its name."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any, Literal, NamedTuple

from harness.model.dimensions import Dims
from harness.model.distributions.domains import COUNT, POSITIVE, REAL, Domain
from harness.model.expressions import Call, Expr, Number, Ref, call, number
from harness.model.functions import FUNCTIONS
from harness.model.routines import log_between
from harness.model.transforms import Transform

type Role = Literal[
    # These shift or stretch the value. A rate is one over a scale.
    "location",
    "scale",
    "rate",
    # Sets the tails or the dispersion.
    "shape",
    # A power of the value, so the density is log-concave only while it is at least 1.
    "exponent",
    # Sets how high a count is. At either end of its domain, the count is certain.
    "level",
    "trials",
    # The ends of the support.
    "lowest",
    "highest",
    # The probability of one part of a nested law.
    "share",
    # Known numbers that say how to read the value.
    "data",
]
type Builder = Callable[..., Expr]
# It stands for an infinity, which would spoil a gradient.
_FAR = 1e30


class Argument(NamedTuple):
    domain: Domain
    role: Role
    # How many dimensions it has for one value: 1 for a vector, 2 for a matrix. They come last.
    rank: int = 0


class Total(NamedTuple):
    """Rows that have the same arguments may be replaced by the sum of their responses."""

    # The sum's law, if it is another. If that has no trials, its level is multiplied instead.
    form: Distribution | None = None
    # The terms that the form leaves out and that are not constant, from x and the shapes.
    remainder: Builder | None = None


class Restatement(NamedTuple):
    base: Distribution
    # From a form's arguments: those of the base.
    convert: Callable[..., tuple[Expr, ...]]


@dataclass(frozen=True, eq=False)
class Distribution:
    name: str
    signature: Mapping[str, Argument]
    # Of each element of a value.
    support: Domain
    # The log density with every constant, from x and the arguments.
    density: Builder
    # Takes a generator, the arguments and a count, each with a first axis of that length.
    # An improper distribution has none.
    draw: Callable[..., Any] | None = None
    # The log of the mass up to x, and above x.
    tails: tuple[Builder, Builder] | None = None
    # From the arguments: the expected value, out of one trial if there are trials. A symmetric law
    # that has none gives its centre, and a law of categories the probability of each.
    mean: Builder | None = None
    # From the arguments' numbers: what a residual is measured from, and in.
    standard: Callable[..., tuple[Any, Any]] | None = None
    # From the arguments: the log probability of 0, if that is shorter than the density there.
    at_zero: Builder | None = None
    # What `log_mass` returns, if there is a shorter way to it than through the tails.
    mass: Builder | None = None
    # How many dimensions one value has, and what ties its elements together.
    event: int = 0
    constraint: Transform | None = None

    # For each link, the form that takes its linear predictor in place of the level.
    links: Mapping[str, Distribution] = field(default_factory=dict)
    # The law that this is another form of, if a library's own version of that is exact too.
    same_as: Restatement | None = None
    # Parts of a long density, from x and the arguments, which a program gives lines of their own.
    pieces: Mapping[str, Builder] = field(default_factory=dict)
    # How rows collapse: to sums of squares, to one weighted row for each outcome, or to a total.
    rows: Literal["squares", "weights"] | Total | None = None
    # Whether it is log-concave in the value, the location and the level.
    is_concave: bool = False
    is_gaussian: bool = False
    # Whether it is a normal vector, whose arguments are its mean and its covariance's root.
    is_joint_normal: bool = False
    # Whether the score of the mean is linear in the value, as in a generalised linear model.
    is_glm: bool = False
    # Whether a value is a position among categories. They run along its mean's last dimension.
    has_categories: bool = False
    # Whether the location and the scale are those of the value's logarithm.
    is_logarithmic: bool = False
    # For a nested law: the kind of nesting, and the laws inside it.
    nesting: str | None = None
    parts: tuple[Distribution, ...] = ()

    @cached_property
    def arguments(self) -> dict[str, Domain]:
        return {name: argument.domain for name, argument in self.signature.items()}

    def having(self, *roles: Role) -> list[str]:
        return [name for name, argument in self.signature.items() if argument.role in roles]

    @cached_property
    def is_elementwise(self) -> bool:
        return not (self.event or any(argument.rank for argument in self.signature.values()))

    @cached_property
    def is_location_scale(self) -> bool:
        """Whether it is some fixed law on the line, stretched and then shifted."""
        is_simple = self.support is REAL and self.is_elementwise and not self.parts
        return is_simple and len(self.having("location", "scale")) == 2

    @property
    def unlinked(self) -> Distribution:
        """A nested law as it was before any share was put on the scale of a link."""
        return self.parts[0].unlinked if self.nesting == "link" else self

    @cached_property
    def has_atom(self) -> bool:
        """Whether it adds zeros of its own to another law's values."""
        return self.nesting in ("zero_inflated", "hurdle") or any(x.has_atom for x in self.parts)

    @property
    def is_improper(self) -> bool:
        return self.draw is None and not self.signature

    def log_zero(self, *arguments: Expr) -> Expr:
        return self.at_zero(*arguments) if self.at_zero else self.density(number(0), *arguments)

    def log_mass(self, lower: Expr | None, upper: Expr | None, *arguments: Expr) -> Expr:
        """Return the log of the mass above `lower` and up to `upper`."""
        if self.mass:
            return self.mass(lower, upper, *arguments)
        if lower and upper:
            return log_between(self._log_odds(lower, arguments), self._log_odds(upper, arguments))
        return self.log_above(lower, *arguments) if lower else self.log_below(upper, *arguments)

    def log_kept(self, lower: Expr | None, upper: Expr | None, *arguments: Expr) -> Expr:
        """Return the log of the mass that a truncation keeps. A count may be at either bound."""
        return self.log_mass(
            lower and (lower - 1 if self.support.whole else lower), upper, *arguments
        )

    def log_below(self, x: Any, *arguments: Expr) -> Expr:
        return self._tail(0, x, arguments)

    def log_above(self, x: Any, *arguments: Expr) -> Expr:
        return self._tail(1, x, arguments)

    def _tail(self, side: int, x: Expr, arguments: tuple[Expr, ...]) -> Expr:
        assert self.tails is not None
        return self._at_ends(self.tails[side], x, arguments, (side - 1, -side))

    def _log_odds(self, x: Expr, arguments: tuple[Expr, ...]) -> Expr:
        def log_odds(*given: Expr) -> Expr:
            assert self.tails is not None
            match above := self.tails[1](*given):
                case Call(function="negate", arguments=(Call(function="softplus") as inner,)):
                    return inner.arguments[0]
            return self.tails[0](*given) - above

        return self._at_ends(log_odds, x, arguments, (-1, 1))

    def _at_ends(
        self, builder: Builder, x: Expr, arguments: tuple[Expr, ...], signs: tuple[int, int]
    ) -> Expr:
        """Keep a term and its gradient finite at the support's ends, where it is 0 or infinite."""
        _, low, high, _, is_count, *_ = self.support
        if not math.isfinite(low):
            return builder(x, *arguments)
        within = [positive(x + (1 - low) if is_count else x - low)]
        within += [positive(high - x)] if math.isfinite(high) and not is_count else []
        inside = within[0] * within[1] if within[1:] else within[0]
        term = inside * builder(inside * x + (1 - inside) * 0.5, *arguments)
        for is_within, sign in zip(within, signs, strict=False):
            term = term + (1 - is_within) * (sign * _FAR) if sign else term
        return term

    @cached_property
    def formula(self) -> Expr:
        """An elementwise log density, in terms of `x` and the arguments' names."""
        return formula_along(self, ((),) * (1 + len(self.signature)))


@cache
def formula_along(distribution: Distribution, dims: tuple[Dims, ...]) -> Expr:
    """Return the log density in terms of `x` and the arguments' names, given their dimensions."""
    return distribution.density(*map(Ref, dims, ("x", *distribution.signature)))


def in_numbers(builder: Builder, *given: Any) -> Any:
    """Work out an elementwise formula, for a declaration's own use."""

    def value(node: Expr) -> Any:
        if isinstance(node, Call):
            return FUNCTIONS[node.function].value(*map(value, node.arguments))
        return node.value if isinstance(node, Number) else values[node]

    values: dict[Expr, Any] = {Ref((), str(i)): x for i, x in enumerate(given)}
    return value(builder(*values))


LOCATION, SCALE = Argument(REAL, "location"), Argument(POSITIVE, "scale")
RATE, SHAPE = Argument(POSITIVE, "rate"), Argument(POSITIVE, "shape")
EXPONENT, TRIALS = Argument(POSITIVE, "exponent"), Argument(COUNT, "trials")
SKEW = Argument(REAL, "shape")

exp, log, log1p, lgamma, softplus, xlogy, log_cdf, log1m_exp, log_add_exp, positive = (
    partial(call, name)
    for name in (
        *("exp", "log", "log1p", "lgamma", "softplus", "xlogy"),
        *("log_normal_cdf", "log1m_exp", "log_add_exp", "positive"),
    )
)
LOG_2, LOG_PI = math.log(2), math.log(math.pi)
