"""The same law in other arguments: by its mean, or with one argument on the scale of a link."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from harness.model.distributions.declaration import (
    Argument,
    Builder,
    Distribution,
    Restatement,
    in_numbers,
)
from harness.model.distributions.domains import REAL
from harness.model.exact import INVERSES, exact
from harness.model.expressions import Expr


def restated(
    base: Distribution,
    name: str,
    signature: Mapping[str, Argument],
    convert: Callable[..., Sequence[Expr]],
    **fields: Any,
) -> Distribution:
    """`convert` turns the new arguments into those of `base`."""
    count = len(signature)

    def symbolic(builder: Builder) -> Builder:
        return lambda *given: exact(builder(*given[:-count], *convert(*given[-count:])))

    def numbers(given: Sequence[Any]) -> list[Any]:
        return [in_numbers(lambda *x, i=i: exact(convert(*x)[i]), *given) for i in places]

    places, draw, standard = range(len(base.signature)), base.draw, base.standard
    derived: dict[str, Any] = {
        "draw": draw and (lambda rng, *given: draw(rng, *numbers(given[:-1]), given[-1])),
        "standard": standard and (lambda *given: standard(*numbers(given))),
        "tails": base.tails and tuple(map(symbolic, base.tails)),
        "mass": base.mass and symbolic(base.mass),
        "mean": base.mean and symbolic(base.mean),
        "at_zero": base.at_zero and symbolic(base.at_zero),
        "pieces": {key: symbolic(piece) for key, piece in base.pieces.items()},
        "same_as": Restatement(base, lambda *given: tuple(map(exact, convert(*given)))),
    }
    return Distribution(name, signature, base.support, symbolic(base.density), **derived | fields)


@cache
def on_link(base: Distribution, argument: str, link: str) -> Distribution:
    """Return the form that takes a linear predictor in place of one argument."""
    place, role = list(base.signature).index(argument), base.signature[argument].role
    signature = {**base.signature, argument: Argument(REAL, role)}

    def convert(*given: Expr) -> list[Expr]:
        return [*given[:place], INVERSES[link](given[place]), *given[place + 1 :]]

    if not base.parts:
        return restated(base, f"{base.name}_{link}", signature, convert)
    # A library's own nested law takes the share itself, and rounds what is left of it.
    name = f"{base.name}_{argument}_{link}"
    return restated(base, name, signature, convert, same_as=None, nesting="link", parts=(base,))


def with_links(base: Distribution, *links: str, is_concave: bool = False) -> Distribution:
    """Add the forms of the level. `is_concave` is said of those."""
    (level,) = base.having("level")
    forms = {link: replace(on_link(base, level, link), is_concave=is_concave) for link in links}
    return replace(base, links=forms)
