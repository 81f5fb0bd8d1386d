"""The means of laws between bounds, where they have a closed form."""

from collections.abc import Callable

from harness.model.distributions import continuous, counts
from harness.model.distributions.declaration import Distribution, exp
from harness.model.expressions import Expr, number

_LAWS = {item.name: item for item in (*continuous.WRITABLE, *counts.WRITABLE)}
type _Biased = tuple[str, tuple[Expr, ...], Callable[[Expr], Expr]]


def _same(x: Expr) -> Expr:
    return x


def _less_one(x: Expr) -> Expr:
    return x - 1


# x times a density is the mean times another density. From a law's arguments: that other law, its
# arguments, and the function of x that follows it.
_SIZE_BIASED: dict[str, Callable[..., _Biased]] = {
    "lognormal": lambda loc, scale: ("lognormal", (loc + scale**2, scale), _same),
    "exponential": lambda rate: ("gamma", (number(2), rate), _same),
    "gamma": lambda shape, rate: ("gamma", (shape + 1, rate), _same),
    "weibull": lambda shape, scale: (
        "gamma", (1 + number(1) / shape, number(1)), lambda x: (x / scale) ** shape
    ),
    "half_normal": lambda scale: ("exponential", (number(0.5),), lambda x: (x / scale) ** 2),
    "beta": lambda a, b: ("beta", (a + 1, b), _same),
    "poisson": lambda mean: ("poisson", (mean,), _less_one),
    "negative_binomial": lambda mean, k: ("negative_binomial", (mean + mean / k, k + 1), _less_one),
}  # fmt: skip


def mean_between(
    law: Distribution, lower: Expr | None, upper: Expr | None, *arguments: Expr
) -> Expr | None:
    if law.nesting == "censored":
        return mean_between(law.parts[0], lower, upper, *arguments[: len(law.parts[0].signature)])
    if law.same_as:
        return mean_between(law.same_as.base, lower, upper, *law.same_as.convert(*arguments))
    if not (law.mean and law.tails and (law.is_gaussian or law.name in _SIZE_BIASED)):
        return None
    mean, kept = law.mean(*arguments), law.log_kept(lower, upper, *arguments)
    if law.is_gaussian:
        low, high = (
            exp(law.density(x, *arguments) - kept) if x else number(0) for x in (lower, upper)
        )
        return mean + arguments[1] ** 2 * (low - high)
    name, own, moved = _SIZE_BIASED[law.name](*arguments)
    return mean * exp(
        _LAWS[name].log_kept(lower and moved(lower), upper and moved(upper), *own) - kept
    )
