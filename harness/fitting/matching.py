"""Finds out, from the first draws, whether the contenders have enough in common to agree."""

from __future__ import annotations

import itertools
from collections.abc import Collection

import numpy as np

from harness.agreement import coverage
from harness.agreement.coverage import Coverage
from harness.agreement.posterior import Posterior
from harness.agreement.relations import Dependence
from harness.backends import nearby
from harness.errors import listed
from harness.fitting.by_hand import ByHand
from harness.fitting.contender import Contender, Live, guarded
from harness.fitting.generated import Generated
from harness.model.evaluate import constrain, unconstrain
from harness.model.recovery import recover
from harness.model.simulate import outputs
from harness.model.tree import Model
from harness.spec.schema import choice


def check_waived(names: Collection[str], contenders: list[Contender], model: Model | None) -> None:
    """Refuse a name that nobody has. A program that could not be loaded may have any."""
    known = [text for o in model.outputs for text in (o.name, o.label)] if model else []
    for contender in contenders:
        if not isinstance(contender, Generated):
            known.append(coverage.HIDDEN)
        if isinstance(contender, ByHand):
            if contender.error:
                return
            known += contender.parameters
        elif contender.posterior:
            known += [text for v in contender.posterior.variables for text in (v.name, v.label)]
    for name in names:
        choice(name, known, "check.waive")


def _dependence_of(model: Model, posterior: Posterior, seed: int) -> Dependence | None:
    """Show how a model's quantities depend on one another, if there are more than it samples."""
    if len(posterior.labels) <= model.dimension or not nearby.count(model.dimension):
        return None
    rng = np.random.default_rng([seed, 2])
    values = recover(model, {name: x[:200] for name, x in posterior.named().items()})
    with np.errstate(all="ignore"):
        free = unconstrain(model, values)
        points = nearby.points(free[0], free.std(axis=0), (seed, 3))
        assert points is not None
        found = outputs(constrain(model, points), (len(points),), rng)
        rows = np.concatenate([found[v.name].T for v in posterior.variables], dtype=float)
        return Dependence(posterior.sampled, np.diff(rows))


def _fail_strangers(contenders: list[Contender], drawn: dict[str, Posterior]) -> None:
    """Fail those that share no name with the spec's backends, or else with the majority."""
    generated = {c.name for c in contenders if isinstance(c, Generated)}
    circles = coverage.circles(drawn)
    weights = [(not generated.isdisjoint(circle), len(circle)) for circle in circles]
    for circle, weight in zip(circles, weights, strict=True):
        if weight == max(weights) and weights.count(weight) == 1:
            continue
        others = {
            v.name: None for name in drawn if name not in circle for v in drawn[name].variables
        }
        for contender in (c for c in contenders if c.name in circle):
            own = [variable.name for variable in drawn[contender.name].variables]
            contender.error = (
                "it shares no name (of the same size) with the others. It has"
                f" {listed(own, 12)}; they have {listed(list(others), 12)}. Match them under"
                " the contender's `names`."
            )


def _needs_tracing(contender: Contender, everywhere: set[tuple[str, int]]) -> bool:
    """Whether it samples something that another contender lacks, or that a later one may."""
    posterior, dependence = contender.posterior, contender.dependence
    if posterior is None or contender.error:
        return False
    if contender.settings.check.baseline or (dependence and dependence.hides):
        return True
    marks = dependence.is_parameter if dependence else posterior.sampled
    return not everywhere.issuperset(itertools.compress(posterior.keys, marks))


def match(contenders: list[Contender], model: Model | None) -> Coverage:
    """Return what a comparison will cover. If that is too little, there are no more rounds."""
    settings = contenders[0].settings
    generated = [c for c in contenders if isinstance(c, Generated)]
    ports = [c for c in contenders if isinstance(c, ByHand)]
    if len(generated) == len(contenders) and not settings.check.baseline:
        return Coverage()
    for port in ports:
        guarded(port, port.survey)
    _fail_strangers(contenders, {c.name: c.posterior for c in contenders if c.posterior})
    drawn = {c.name: c.posterior for c in contenders if c.posterior and not c.error}
    if not drawn:
        return Coverage()
    everywhere = set.intersection(*(set(posterior.keys) for posterior in drawn.values()))
    for port in ports:
        if _needs_tracing(port, everywhere):
            port.trace()
    if model and (needy := [c for c in generated if _needs_tracing(c, everywhere)]):
        dependence = _dependence_of(model, drawn[needy[0].name], settings.seed)
        for backend in needy:
            backend.dependence = dependence
    found = coverage.assess(drawn, {c.name: c.dependence for c in contenders}, settings.check.waive)
    for contender in contenders:
        # A baseline's draws are for a later comparison, whatever comes of this one.
        if isinstance(contender, Live) and not found.is_whole and not settings.check.baseline:
            contender.is_finished = True
    return found
