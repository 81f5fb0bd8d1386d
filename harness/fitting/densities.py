"""Asks each program for its density, and records whether it is the one that it should be."""

from dataclasses import replace

import numpy as np

from harness.agreement import parity
from harness.agreement.parity import Parity, Reference
from harness.backends.protocol import Densities
from harness.errors import BackendError
from harness.fitting.by_hand import ByHand
from harness.fitting.contender import Live, guarded
from harness.fitting.generated import Generated
from harness.model.evaluate import constrain, shaped
from harness.model.recovery import is_whole, recover
from harness.model.tree import Model
from harness.optimize.tuning import Tuning

_NO_DENSITY = Parity("not checked", "its library offers no density, so the draws decide")


def check_against_model(
    contenders: list[Live], plain: Model, tuning: Tuning, rng: np.random.Generator
) -> None:
    points, plain_points, reference = parity.reference(plain, tuning, rng)
    # Far out, two elements of an ordered vector may round to one number.
    with np.errstate(invalid="ignore"):
        scope = constrain(plain, plain_points)
    shared = {p.name: shaped(plain, scope[p.name], p.dims) for p in plain.parameters}
    for output in plain.outputs:
        if output.element is not None:
            shared[output.name] = shared[output.label] = scope[getattr(output.source, "name", "")][
                :, output.element
            ]
    spelt = {output.label: output.name for output in plain.outputs}

    def check(contender: Live) -> None:
        if not contender.backend.offers_density:
            contender.parity = _NO_DENSITY
            return
        is_plain = not (isinstance(contender, Generated) and contender.is_rewritten)
        if isinstance(contender, Generated):
            found = contender.densities(plain_points if is_plain else points)
            if found is None:
                raise BackendError("its program gives no density at the model's parameters.")
            # The reference's gradient is in the rewritten model's coordinates.
            found = replace(found, gradient=None) if is_plain else found
        else:
            assert isinstance(contender, ByHand)
            found = contender.densities(shared, plain_points)
            used = (
                {
                    spelt.get(name, name): shared[name].reshape(len(points), -1)
                    for name in found.over
                }
                if found
                else {}
            )
            # A density over a stand-in would differ from the model's by a Jacobian.
            if used and not is_whole(plain, recover(plain, used, solve=False)):
                found = None
        contender.parity = reference.check(found, is_plain)

    for contender in contenders:
        guarded(contender, check, contender)


def check_against_each_other(contenders: list[ByHand]) -> None:
    """With no model, compare programs that have the same parameters, at the first one's draws."""
    for contender in contenders:
        if not contender.backend.offers_density:
            contender.parity = _NO_DENSITY
    drawn = [c for c in contenders if c.sample_values and c.backend.offers_density and not c.error]
    if not drawn:
        return
    first, *others = drawn
    results: dict[str, Densities | None] = {}

    def evaluate(contender: ByHand) -> None:
        results[contender.name] = contender.densities(first.sample_values, None)

    for contender in drawn:
        guarded(contender, evaluate, contender)
        contender.parity = Parity("not checked", "no other program has the same parameters")
    if (own := results.get(first.name)) is None:
        return
    values = own.log_density
    tolerance = 1e-6 + 1e-9 * np.abs(values)
    reference = Reference(
        values, tolerance, np.zeros(len(values), dtype=bool), [""] * len(values), first.name
    )
    for contender in others:
        if (found := results.get(contender.name)) and found.over == own.over:
            contender.parity = reference.check(found, by_hand=True)
            first.parity = Parity("not checked", "the others' densities are compared with it")
