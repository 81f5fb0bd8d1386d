"""Whether what two contenders have in common leaves any parameter of either free."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from harness.agreement import relations
from harness.agreement.posterior import Posterior, Variable
from harness.agreement.relations import Dependence
from harness.arrays import Array
from harness.errors import listed

# What users call the coordinates of an emcee program that its `constrain` does not return.
HIDDEN = "point"


@dataclass(frozen=True)
class Coverage:
    # For a contender and another, the parameters of the first that their comparison leaves free.
    free: Mapping[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)
    # Pairs with nothing to compare.
    apart: tuple[tuple[str, str], ...] = ()
    waived: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        return not (self.free or self.apart)

    def describe(self) -> list[str]:
        partners: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
        for (name, other), names in self.free.items():
            partners[name, names].append(other)
        owners: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = defaultdict(list)
        for (name, names), others in partners.items():
            owners[names, tuple(others)].append(name)
        lines = [f"{a} and {b} share no name, so they were not compared." for a, b in self.apart]
        lines += [
            f"In {listed(group, 10)}, nothing that was compared with {listed(others, 10)}"
            f" determines {listed(names, 20)}."
            for (names, others), group in owners.items()
        ]
        if lines:
            lines.append(
                "Match each to a quantity of the same size under the contender's `names`, or list"
                " those that need no comparing in check.waive."
            )
        if self.waived:
            lines.append(f"Waived by check.waive: {listed(self.waived, len(self.waived))}.")
        return lines


def _varies(posterior: Posterior) -> Array:
    d = posterior.diagnostics
    varies = ~(d.sd <= 1e-12 * np.abs(d.mean))
    # BUGS lets an array have elements that are never defined.
    doubtful = np.flatnonzero(~np.isfinite(d.sd))
    varies[doubtful] = ~np.isnan(posterior.draws[doubtful]).all(axis=(1, 2, 3))
    return varies


def _parameters(posterior: Posterior, dependence: Dependence | None) -> Array:
    if dependence:
        return dependence.is_parameter
    # A stored run may not mark a matrix that holds a constant as sampled.
    is_own = [v.is_programs_array for v in posterior.variables for _ in v.labels]
    return np.asarray(posterior.sampled | (is_own & ~posterior.diagnostics.is_discrete))


def _describe(variable: Variable, is_free: Array, other: Posterior) -> list[str]:
    if not is_free.any():
        return []
    size = len(variable.labels)
    for namesake in other.variables:
        if namesake.label == variable.label:
            if len(namesake.labels) != size:
                return [f"{variable.label} (of size {size:,}, not {len(namesake.labels):,})"]
            return list(itertools.compress(variable.labels, is_free))
    return [variable.label]


def assess(
    posteriors: Mapping[str, Posterior],
    dependences: Mapping[str, Dependence | None] | None = None,
    waived: Collection[str] = (),
) -> Coverage:
    free, apart = {}, []
    # Draws that are not finite are never compared.
    finite = {
        name: set(itertools.compress(p.keys, np.isfinite(p.diagnostics.sd) | p.sampled))
        for name, p in posteriors.items()
    }
    for name, posterior in posteriors.items():
        dependence = (dependences or {}).get(name)
        wanted = _parameters(posterior, dependence) & _varies(posterior)
        for variable, rows in posterior.rows.items():
            if variable.name in waived or variable.label in waived:
                wanted[rows] = False
        hidden = [HIDDEN] * bool(dependence and dependence.hides and HIDDEN not in waived)
        found: dict[bytes, Array] = {}
        for other in filter(lambda other: other != name, posteriors):
            common = finite[name] & finite[other]
            if not common and (other, name) not in apart:
                apart.append((name, other))
            shared = np.array([key in common for key in posterior.keys])
            if (key := shared.tobytes()) not in found:
                found[key] = relations.undetermined(posterior, dependence, wanted & ~shared, shared)
            names = [
                text
                for variable, rows in posterior.rows.items()
                for text in _describe(variable, found[key][rows], posteriors[other])
            ]
            if names or hidden:
                free[name, other] = (*names, *hidden)
    return Coverage(free, tuple(apart), tuple(waived))


def circles(posteriors: Mapping[str, Posterior]) -> list[set[str]]:
    """Split contenders into the sets that shared names join, directly or through others."""
    found: list[tuple[set[str], set[tuple[str, int]]]] = []
    for name, posterior in posteriors.items():
        names, keys = {name}, set(posterior.keys)
        for joined in [circle for circle in found if not keys.isdisjoint(circle[1])]:
            found.remove(joined)
            names, keys = names | joined[0], keys | joined[1]
        found.append((names, keys))
    return [names for names, _ in found]
