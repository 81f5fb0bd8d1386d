"""Laws that wrap others. Each is a distribution again, so they nest to any depth."""

import functools
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from harness.model.distributions.between import draw_between
from harness.model.distributions.declaration import (
    Argument,
    Builder,
    Distribution,
    log,
    log_add_exp,
    positive,
)
from harness.model.distributions.domains import PROBABILITY, REAL, Domain
from harness.model.distributions.partial_means import mean_between
from harness.model.expressions import Expr, call, number, total
from harness.model.names import unused

SHARE = Argument(PROBABILITY, "share")
# How a censored value was seen, in brms's codes. An interval runs from the value to `until`.
SIDES = {"left": -1, "none": 0, "right": 1, "interval": 2}
SIDE = Domain("-1 (left), 0 (none), 1 (right) or 2 (interval)", -1, 2, closed=True)
# Minus the log of a density that counts as 0.
_NEVER = 1e200


class CannotNest(ValueError):
    """The inner law lacks what the outer one needs."""


def require(condition: object, base: Distribution, what: str) -> None:
    if not (condition and base.draw and not (base.event or base.has_categories)):
        name = "this mixture" if base.nesting == "mixture" else base.name
        raise CannotNest(f"{name} cannot be {what}.")


def nested(
    nesting: str,
    base: Distribution,
    own: dict[str, Argument],
    again: Callable[[Distribution], Distribution],
    **fields: Any,
) -> Distribution:
    """Its own arguments follow those of the inner law."""
    signature = dict(base.signature)
    fields.setdefault("support", base.support)
    for name, argument in own.items():
        signature[unused(name, signature)] = argument
    return Distribution(
        f"{nesting}_{base.name}",
        signature,
        links={link: again(form) for link, form in base.links.items()},
        nesting=nesting,
        parts=(base,),
        **fields,
    )


def sampler(base: Distribution, rng: np.random.Generator) -> Callable[..., Any]:
    assert base.draw is not None
    return functools.partial(base.draw, rng)


@cache
def truncated(base: Distribution, has_lower: bool, has_upper: bool) -> Distribution:
    """The inner law between bounds. The outermost law of all keeps its bounds in its `Law`."""
    require(base.tails, base, "truncated inside another law")
    count = len(base.signature)

    def split(given: tuple[Any, ...]) -> tuple[Any, ...]:
        return given[count] if has_lower else None, given[-1] if has_upper else None, *given[:count]

    def density(x: Expr, *given: Expr) -> Expr:
        return base.density(x, *given[:count]) - base.log_kept(*split(given))

    def mass(start: Expr | None, end: Expr | None, *given: Expr) -> Expr:
        """What a censored value may be stops at the bounds too."""
        low, high, *inner = split(given)
        part = (
            base.log_mass(start, end or high, *inner) if start else base.log_kept(low, end, *inner)
        )
        return part - base.log_kept(low, high, *inner)

    def draw(rng: np.random.Generator, *given: Any) -> Any:
        low, high, *inner = split(given[:-1])
        far = np.full(given[-1], np.inf)
        return draw_between(
            base, rng, inner, low if has_lower else -far, high if has_upper else far
        )

    def tail(is_upper: bool, x: Expr, *given: Expr) -> Expr:
        low, high, *_ = split(given)
        x = call("maximum", x, low - 1 if base.support.whole else low) if low else x
        x = call("minimum", x, high) if high else x
        return mass(x, None, *given) if is_upper else mass(None, x, *given)

    def mean(*given: Expr) -> Any:
        return mean_between(base, *split(given))

    standard, has_mean = base.standard, mean(*[number(1)] * (count + 2)) is not None
    own = {"lower": Argument(REAL, "lowest")} if has_lower else {}
    own |= {"upper": Argument(REAL, "highest")} if has_upper else {}
    return nested(
        "truncated" + "_below" * (not has_upper) + "_above" * (not has_lower), base, own,
        lambda form: truncated(form, has_lower, has_upper),
        density=density, draw=draw, mass=mass, mean=mean if has_mean else None,
        tails=(functools.partial(tail, False), functools.partial(tail, True)),
        standard=standard and (lambda *given: standard(*given[:count])),
        is_logarithmic=base.is_logarithmic,
    )  # fmt: skip


def seen_as(base: Distribution, side: str, x: Expr, until: Expr | None, *inner: Expr) -> Expr:
    """Return the log likelihood of a value that was seen in one of the SIDES."""
    if side == "none":
        return base.density(x, *inner)
    start, end = {"left": (None, x), "right": (x, None), "interval": (x, until)}[side]
    return base.log_mass(start, end, *inner)


@cache
def censored(base: Distribution, sides: tuple[str, ...]) -> Distribution:
    """Values that are seen in these of the SIDES. Its draws and mean are of the true values."""
    require(base.tails, base, "censored")
    count = len(base.signature)

    def density(x: Expr, *given: Expr) -> Expr:
        def term(side: str) -> Expr:
            is_so = 1 - positive(call("abs", given[count] - SIDES[side]))
            return call("where", is_so, seen_as(base, side, x, given[-1], *given[:count]), 0)

        return total([term(side) for side in sides])

    own = {"side": Argument(SIDE, "data")}
    own |= {"until": Argument(REAL, "data")} if "interval" in sides else {}
    mean = base.mean
    return nested(
        "censored", base, own, lambda form: censored(form, sides), density=density,
        draw=lambda rng, *given: sampler(base, rng)(*given[:count], given[-1]),
        mean=mean and (lambda *given: mean(*given[:count])),
    )  # fmt: skip


def _everywhere(part: Distribution, support: Domain) -> Builder:
    """Return a law's log density on a wider support. It stays finite, so that slopes do."""
    own, names = part.support, list(part.signature)
    if own[1:4] == support[1:4] and not part.having("lowest", "highest"):
        return part.density

    def density(x: Expr, *given: Expr) -> Expr:
        stated = [[given[names.index(n)] for n in part.having(r)] for r in ("lowest", "highest")]
        low, high = (
            bounds[0] if bounds else number(end) if np.isfinite(end) else None
            for bounds, end in zip(stated, (own.low, own.high), strict=True)
        )
        tests = [
            1 - positive(-margin) if own.closed or bounds else positive(margin)
            for margin, bounds in zip((low and x - low, high and high - x), stated, strict=True)
            if margin
        ]
        inside = functools.reduce(Expr.__mul__, tests)
        safe = (low + high) / 2 if low and high else low + 1 if low else high - 1 if high else x
        safe = number(0) if own.whole else safe
        return part.density(inside * x + (1 - inside) * safe, *given) - _NEVER * (1 - inside)

    return density


@cache
def mixture(*parts: Distribution) -> Distribution:
    """Its arguments are each part's share, which must sum to 1, and then each part's own."""
    count, whole = len(parts), [x for x in parts if not x.having("lowest", "highest")]
    widest = max(whole or parts, key=lambda x: (-x.support.low, x.support.high, x.support.closed))
    for part in parts:
        is_alike = len({"counts" if x.support.whole else x.has_atom for x in (part, widest)}) == 1
        require(is_alike, part, f"mixed with {widest.name}, since only one has exact values")
    if not whole:
        raise CannotNest("one law of a mixture must have no bounds. Put them on the mixture.")
    densities = [_everywhere(part, widest.support) for part in parts]
    ends = np.cumsum([count, *(len(part.signature) for part in parts)]).tolist()

    def each(given: tuple[Any, ...]) -> list[tuple[Any, tuple[Any, ...]]]:
        return [(given[i], given[ends[i] : ends[i + 1]]) for i in range(count)]

    def mixed(logs: list[Builder]) -> Builder:
        def log_total(x: Expr, *given: Expr) -> Expr:
            pairs = zip(logs, each(given), strict=True)
            return functools.reduce(log_add_exp, (log(w) + f(x, *own) for f, (w, own) in pairs))

        return log_total

    def draw(rng: np.random.Generator, *given: Any) -> Any:
        size = given[-1]
        chosen = (np.cumsum(given[: count - 1], axis=0) < rng.random(size)).sum(axis=0)
        pairs = zip(parts, each(given), strict=True)
        return np.choose(chosen, [sampler(part, rng)(*own, size) for part, (_, own) in pairs])

    def mean(*given: Expr) -> Expr:
        pairs = zip(parts, each(given), strict=True)
        return total([w * part.mean(*own) for part, (w, own) in pairs if part.mean])

    signature = {f"share_{i + 1}": SHARE for i in range(count)}
    for i, part in enumerate(parts):
        for name, argument in part.signature.items():
            # A part's bounds are not the mixture's, and all parts have the first one's trials.
            is_own = argument.role in ("lowest", "highest") or (i and argument.role == "trials")
            signature[f"{name}_{i + 1}"] = argument._replace(role="data") if is_own else argument
    # A narrower part's tails are also read beyond its ends.
    tails = [
        x.tails if f is x.density else (x.log_below, x.log_above)
        for x, f in zip(parts, densities, strict=True)
        if x.tails and not x.having("lowest", "highest")
    ]
    return Distribution(
        "_".join(["mixture", *(part.name for part in parts)]),
        signature,
        widest.support,
        mixed(densities),
        draw,
        (mixed([t[0] for t in tails]), mixed([t[1] for t in tails]))
        if len(tails) == count
        else None,
        mean if all(part.mean for part in parts) else None,
        nesting="mixture",
        parts=parts,
    )
