"""A distribution with its arguments."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.model.dimensions import Dims
from harness.model.distributions import Distribution, Role, nesting
from harness.model.distributions.partial_means import mean_between
from harness.model.expressions import Expr, number, spread
from harness.model.transforms import Interval, Ordered, Transform


@dataclass(frozen=True)
class Law:
    """It may be cut off at `lower` and `upper`. The model's factors then normalise it."""

    distribution: Distribution
    arguments: tuple[Expr, ...]
    lower: Expr | None = None
    upper: Expr | None = None
    # Whether the values must rise along their last dimension. Such a law has no upper bound.
    ordered: bool = False

    @property
    def named(self) -> dict[str, Expr]:
        return dict(zip(self.distribution.arguments, self.arguments, strict=True))

    def having(self, *roles: Role) -> list[Expr]:
        named = self.named
        return [named[name] for name in self.distribution.having(*roles)]

    def first(self, role: Role) -> Expr | None:
        return next(iter(self.having(role)), None)

    def __getitem__(self, role: Role) -> Expr:
        (only,) = self.having(role)
        return only

    def replacing(self, **by_role: Expr) -> Law:
        roles = (argument.role for argument in self.distribution.signature.values())
        return replace(self, arguments=tuple(map(by_role.get, roles, self.arguments)))

    @property
    def truncated(self) -> bool:
        return self.lower is not None or self.upper is not None

    @property
    def is_plain(self) -> bool:
        """Whether it is the whole distribution, with no bound or order of its own."""
        return not (self.truncated or self.ordered)

    @property
    def stated_bounds(self) -> tuple[Expr | None, Expr | None]:
        return self.lower or self.first("lowest"), self.upper or self.first("highest")

    @property
    def limits(self) -> tuple[Expr | None, Expr | None]:
        """What each element of a value lies between."""
        (lower, upper), (_, low, high, *_) = self.stated_bounds, self.distribution.support
        return (
            lower or (number(low) if math.isfinite(low) else None),
            upper or (number(high) if math.isfinite(high) else None),
        )

    @property
    def transform(self) -> Transform:
        low, high = self.limits
        return self.distribution.constraint or (
            Ordered(low) if self.ordered else Interval(low, high)
        )

    @property
    def is_free_by_element(self) -> bool:
        """Whether each element has a coordinate of its own."""
        return not (self.ordered or self.distribution.constraint)

    @property
    def bounds(self) -> tuple[Expr | None, Expr | None]:
        """The limits that a coordinate reaches at either end."""
        return self.limits if self.is_free_by_element else (None, None)

    @property
    def exprs(self) -> tuple[Expr, ...]:
        return (*self.arguments, *filter(None, [self.lower, self.upper]))

    @property
    def mean(self) -> Expr | None:
        """See `Distribution.mean`."""
        if self.truncated and not self.ordered:
            return mean_between(self.distribution, self.lower, self.upper, *self.arguments)
        mean = self.distribution.mean
        return mean(*self.arguments) if mean and self.is_plain else None

    def density(self, x: Expr) -> Expr:
        return self.distribution.density(x, *self.arguments)

    def term_dims(self, dims: Dims) -> Dims:
        """Return the dimensions along which values with these have a density each."""
        return dims[: len(dims) - self.distribution.event]

    def map(self, change: Callable[[Expr], Expr]) -> Law:
        return replace(
            self,
            arguments=tuple(map(change, self.arguments)),
            lower=self.lower and change(self.lower),
            upper=self.upper and change(self.upper),
        )

    def over(self, dims: Dims) -> Law:
        """Line the arguments up with a matrix whose elements are independent."""
        if len(self.term_dims(dims)) < 2:
            return self
        return self.map(lambda expr: spread(expr, dims) if expr.dims else expr)

    def restated(self) -> Law:
        """Return it in the arguments that libraries take, if it is another form of such a law."""
        if not (same := self.distribution.same_as):
            return self
        law = replace(self, distribution=same.base, arguments=same.convert(*self.arguments))
        return law.restated()

    def uncensored(self) -> Law:
        """Return the law of the true values."""
        if self.distribution.nesting != "censored":
            return self
        (inner,) = self.distribution.parts
        return replace(self, distribution=inner, arguments=self.arguments[: len(inner.signature)])

    def folded(self) -> Law:
        """Move any bounds into the distribution, so that another law can wrap it."""
        if not self.truncated:
            return self
        form = nesting.truncated(self.distribution, bool(self.lower), bool(self.upper))
        return Law(form, self.exprs)
