"""The means of laws between bounds, where they have a closed form."""

import math
from collections.abc import Callable

from harness.model.distributions import continuous, counts
from harness.model.distributions.declaration import Distribution, exp, log
from harness.model.expressions import Expr, call, number, total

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


type _Fall = Callable[[Callable[[Expr], Expr]], Expr]


def _student_t(fall: _Fall, is_open: bool, df: Expr, loc: Expr, scale: Expr) -> Expr:
    # An open tail has no mean unless df is above 1.
    rest = exp(log(df - 1)) if is_open else df - 1
    return loc + fall(lambda x: df * scale**2 + (x - loc) ** 2) / rest


def _skew_normal(fall: _Fall, normal_share: Callable[..., Expr], *given: Expr) -> Expr:
    loc, scale, alpha = given
    narrow = scale / call("sqrt", 1 + alpha**2)
    lean = math.sqrt(2 / math.pi) * alpha * narrow * normal_share(loc, narrow)
    return loc + lean + fall(lambda x: scale**2)


def _by_parts(
    law: Distribution, lower: Expr | None, upper: Expr | None, *given: Expr
) -> Expr | None:
    """For the laws on the line, whose x f(x) integrates to a multiple of the density."""
    kept = law.log_kept(lower, upper, *given)

    def fall(factor: Callable[[Expr], Expr]) -> Expr:
        low, high = (
            factor(x) * exp(law.density(x, *given) - kept) if x else number(0)
            for x in (lower, upper)
        )
        return low - high

    def normal_share(*own: Expr) -> Expr:
        return exp(_LAWS["normal"].log_kept(lower, upper, *own) - kept)

    means: dict[str, Callable[[], Expr]] = {
        "normal": lambda: given[0] + fall(lambda x: given[1] ** 2),
        "student_t": lambda: _student_t(fall, not (lower and upper), *given),
        "skew_normal": lambda: _skew_normal(fall, normal_share, *given),
    }
    return means[law.name]() if law.name in means else None


def _of_mixture(
    law: Distribution, lower: Expr | None, upper: Expr | None, *given: Expr
) -> Expr | None:
    """Each part counts by its share of the mass that is kept."""
    terms, start = [], len(law.parts)
    for share, part in zip(given, law.parts, strict=False):
        own, start = given[start : start + len(part.signature)], start + len(part.signature)
        mean = mean_between(part, lower, upper, *own)
        # Bounds may leave nothing of a narrower part.
        if not mean or (part.support.low, part.support.high) != (law.support.low, law.support.high):
            return None
        kept = part.log_kept(lower, upper, *own) - law.log_kept(lower, upper, *given)
        terms.append(share * exp(kept) * mean)
    return total(terms)


def mean_between(
    law: Distribution, lower: Expr | None, upper: Expr | None, *arguments: Expr
) -> Expr | None:
    if law.nesting == "censored":
        return mean_between(law.parts[0], lower, upper, *arguments[: len(law.parts[0].signature)])
    if law.same_as:
        return mean_between(law.same_as.base, lower, upper, *law.same_as.convert(*arguments))
    if not (law.mean and law.tails):
        return None
    if law.nesting == "mixture":
        return _of_mixture(law, lower, upper, *arguments)
    if law.name not in _SIZE_BIASED:
        return _by_parts(law, lower, upper, *arguments)
    mean, kept = law.mean(*arguments), law.log_kept(lower, upper, *arguments)
    name, own, moved = _SIZE_BIASED[law.name](*arguments)
    return mean * exp(
        _LAWS[name].log_kept(lower and moved(lower), upper and moved(upper), *own) - kept
    )
