"""A formula's population terms: which columns stay, and their coefficients.

The parameters are the coefficients as reported. A default prior belongs to a centred one, so it is
written given the coefficients of the higher tiers, which keeps it linear and easy to draw from.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from harness.arrays import Array
from harness.errors import listed
from harness.model.dimensions import along
from harness.model.distributions import REAL, Role
from harness.model.expressions import Expr, Product, total
from harness.model.law import Law
from harness.model.names import unused
from harness.model.tree import Input, Quantity
from harness.spec import horseshoe, laws, monotonic
from harness.spec.basis import Basis
from harness.spec.defaults import Defaults, normal
from harness.spec.design import Identity
from harness.spec.inputs import Axis
from harness.spec.naming import Naming
from harness.spec.recipes import Column, Matrix
from harness.spec.syntax import Node
from harness.spec.vocabulary import CONSTANTS

# A product of variables this far from their origins may look aliased from rounding alone.
_TOO_REMOTE = 1e10
# Past this, the square of the design's condition number uses up a double's digits.
_REMOTE = 1e7
_AT_MEANS = "at the predictors' means"
_PLACES: tuple[Role, ...] = ("location", "lowest", "highest")
_CENTRE = "Subtract a typical value from its variables, under `columns`."


def _identity(basis: Basis, values: list[Array], j: int) -> Identity:
    """Return how an aliased column follows from the earlier ones."""
    others, compressed = basis.aliases[j], basis.compressed
    sizes = np.linalg.norm(compressed[:, others], axis=0)
    weights = np.linalg.lstsq(compressed[:, others] / sizes, compressed[:, j])[0] / sizes
    left = values[j] - sum(w * values[k] for w, k in zip(weights, others, strict=True))
    combination = Matrix(tuple(basis.columns[k] for k in (j, *others)), np.append(1, -weights))
    tolerance = 10 * np.abs(left).max() + 1e-5 * values[j].std() + 1e-10 * np.abs(values[j]).max()
    return Identity(basis.columns[j].label, combination, float(tolerance))


def identified(
    design: list[Column], naming: Naming, rows: Array
) -> tuple[Basis | None, list[Array]]:
    """Drop each aliased column as R does, unless a stated prior holds it, and note which."""
    columns = naming.builder.columns
    values = [column.values(columns, rows) for column in design]
    for column, x in zip(design, values, strict=True):
        if len(column.parts) == 1 and not np.ptp(x) and not (design[0].parts and x.any()):
            raise column.parts[0][0].error(
                f"{column.label} is {x[0]:g} in every row, so it explains nothing."
            )
    if not design:
        return None, []
    basis = Basis.of(design, values, columns, rows)
    empty: dict[int, str] = {}
    dropped: dict[int, str] = {}
    held: dict[int, str] = {}
    for j, others in basis.aliases.items():
        column = design[j]
        name, label = naming.prefix + column.name, naming.prefix + column.label
        prior = naming.claim(name, label) or naming.claim(naming.shared)
        if not values[j].any():
            empty[j] = label
        elif basis.remoteness[j] > _TOO_REMOTE:
            raise column.parts[0][0].error(
                f"{column.label} is so far from 0 that rounding hides whether it adds anything. "
                + _CENTRE
            )
        else:
            cause = f"{label} (aliased with {listed([design[k].label for k in others], 4)})"
            (held if prior and not prior.is_call("flat", "half_flat") else dropped)[j] = cause
    for found, sentence in (
        (empty, "Dropped {}: 0 in every row."),
        (dropped, "Dropped {}. The remaining coefficients include what was dropped."),
        (held, "Only the priors, not the data, identify {}."),
    ):
        if found:
            naming.notes.append(
                sentence.format(listed(list(found.values()), 4 if found is empty else 20))
            )
    if basis.remoteness.max() > _REMOTE:
        label = design[basis.remoteness.argmax()].label
        naming.notes.append(
            f"{label} is so far from 0 that rounding may defeat the samplers. {_CENTRE}"
        )
    gone = [*empty, *dropped]
    naming.builder.inputs.identities += [_identity(basis, values, j) for j in gone]
    if len(gone) == len(design):
        return None, []
    kept = [x for j, x in enumerate(values) if j not in gone]
    return basis.without(gone) if gone else basis, kept


class Population:
    def __init__(
        self,
        naming: Naming,
        axis: Axis,
        basis: Basis,
        defaults: Defaults,
        room: Mapping[Column, float],
    ) -> None:
        """`room` says how many times wider than usual some columns' default priors are."""
        self._room = room
        self.naming, self.axis, self.basis, self.defaults = naming, axis, basis, defaults
        self.builder, self.inputs = naming.builder, naming.builder.inputs
        self.names: list[str] = []
        self._labels: list[str] = []
        for column in basis.columns:
            self.names.append(name := naming.name(naming.prefix + column.name))
            label = naming.prefix + column.label
            self._labels.append(f"`{label}`" if label != name and label in naming.names else label)
        self._has_intercept = not basis.columns[0].parts
        if self._has_intercept:
            self._labels[0] = self.names[0]
        # Each parameter so far: its columns, itself, and the name of its input along the rows.
        self._added: list[tuple[list[int], Expr, str]] = []

    def parts(self, thresholds: str | None = None) -> list[Expr]:
        """Add the coefficients, and return their parts of the predictor.

        With a dimension of thresholds, those take the intercept's place, outside the predictor.
        """
        naming = self.naming
        blocks: dict[str, dict[int, Node]] = {}
        singles: dict[int, Node] = {}
        by_tier: dict[int, dict[int, Node]] = {}
        for j, name in list(enumerate(self.names))[self._has_intercept :]:
            stated = naming.claim(name, self._labels[j]) or naming.claim(naming.shared)
            prior = stated or self._default(j)
            is_stepped = monotonic.steps_of(naming, self.basis.columns[j])
            is_shared = prior is naming.stated.get(naming.shared)
            if prior.is_call("horseshoe") and is_shared and not is_stepped:
                blocks.setdefault(prior.value, {})[j] = prior
            elif name in naming.mentioned or is_stepped or (family := self._family(prior)) is None:
                singles[j] = prior
                naming.declare(name, prior)
            elif not stated and self.basis.tiers[j] < self.basis.tiers.max():
                by_tier.setdefault(self.basis.tiers[j], {})[j] = prior
            else:
                blocks.setdefault(family, {})[j] = prior
        parts = [self._block(priors, is_centred=False) for priors in blocks.values()]
        for j, prior in singles.items():
            coefficient = naming.scalar(self.names[j], prior, self._labels[j])
            column = self.basis.columns[j]
            if monotonic.steps_of(naming, column):
                x, title = monotonic.shaped(naming, self.axis, column), f"x_{column.name}"
            else:
                x = self.inputs.declare(f"x_{column.name}", Matrix.vector(column), self.axis)
                title = x.name
            self._added.append(([j], coefficient, title))
            parts.append(coefficient * x)
        parts += [self._block(by_tier[tier], is_centred=True) for tier in sorted(by_tier)[::-1]]
        if self._has_intercept and not thresholds:
            parts.insert(0, self._intercept())
        self.thresholds = self._thresholds(thresholds) if thresholds else None
        naming.leading += self.names[bool(thresholds) :]
        outputs = self.builder.outputs
        self.builder.outputs = {name: outputs[name] for name in naming.leading} | outputs
        return parts

    def _family(self, prior: Node) -> str | None:
        """Return what coefficients must have in common to be one vector, if this one can join."""
        distribution, given = laws.written(prior, [])
        if distribution.support is not REAL or distribution.having("lowest"):
            return None
        if len(given) > len(distribution.arguments):
            return None
        if all(n.value in {*self.naming.spec.prior, *CONSTANTS} for n in prior.free_names()):
            return distribution.name
        return "" if prior is self.naming.stated.get(self.naming.shared) else None

    def _default(self, j: int) -> Node:
        centred, (means, sds), name = self.basis.centred, self.defaults.coefficients, self.names[j]
        higher = [self._labels[k] for k in np.flatnonzero(centred.mixing[j]) if k != j]
        if not self.basis.columns[j].parts:
            remark = _AT_MEANS * (len(self.names) > 1)
        elif name in self.naming.mentioned or monotonic.steps_of(
            self.naming, self.basis.columns[j]
        ):
            # A prior of a higher tier may name it, or it is added before them, so its own cannot
            # depend on theirs.
            means, sds, remark = centred.unmixing @ means, centred.as_reported(sds), ""
        else:
            remark = f"with {listed(higher, 3)} centred" * bool(higher)
        sd = sds[j] * self._room.get(self.basis.columns[j], 1)
        return self.naming.default(name, normal(means[j], sd), remark)

    def _centred(
        self, law: Law, own: list[int], dim: str | None, name: str, is_added: bool = False
    ) -> Law:
        """Move a prior from the centred coefficients to the reported ones."""
        shifts: list[Expr] = []
        for members, parameter, x in self._added:
            weights = self.basis.centred.mixing[np.ix_(own, members)]
            if dim is None or weights.any():
                dims = tuple(filter(None, (dim, parameter.dim)))
                item = Input(weights.reshape([self.inputs.sizes[d] for d in dims]), dims)
                ref = self.inputs.add(f"{x}_on_{name}" if dim else f"{x}_mean", item)
                shifts.append(
                    Product(along(dim), ref.name, parameter) if parameter.dim else ref * parameter
                )
        if not shifts:
            return law

        def moved(expr: Expr) -> Expr:
            return expr + total(shifts) if is_added else expr - total(shifts)

        places: dict[str, Expr] = {role: moved(at) for role in _PLACES if (at := law.first(role))}
        low, high = (bound and moved(bound) for bound in (law.lower, law.upper))
        return replace(law.replacing(**places), lower=low, upper=high)

    def _block(self, priors: dict[int, Node], is_centred: bool) -> Expr:
        """Add the coefficients that share a family of priors, as one vector."""
        builder, inputs = self.builder, self.inputs
        members = [self.basis.columns[j] for j in priors]
        prefix = self.naming.prefix
        dim = inputs.dimension(f"{prefix}term", tuple(column.label for column in members))
        name = inputs.claim(unused(f"{prefix}beta", self.naming.names | inputs.taken))
        first = next(iter(priors.values()))
        if first.is_call("horseshoe"):
            law = horseshoe.law_of(self.naming, first, dim, int(self.axis.rows.sum()))
        elif builder.is_data(first):
            each = [laws.law_of(builder, prior, None, None, []) for prior in priors.values()]
            is_literal = not any(any(prior.names()) for prior in priors.values())
            values = {k: [laws.fixed(builder, x.named[k]) for x in each] for k in each[0].named}
            arguments = [
                inputs.add(f"{name}_{key}", Input(np.array(x), (dim,), is_literal=is_literal))
                for key, x in values.items()
            ]
            law = Law(each[0].distribution, tuple(arguments))
        else:
            law = laws.law_of(builder, first, None, name, [])
        if is_centred:
            law = self._centred(law, list(priors), dim, name)
        vector = laws.add_parameter(builder, name, law, first, dim)
        for position, (j, prior) in enumerate(priors.items()):
            member, shown = self.names[j], self.naming.shown(prior)
            builder.outputs[member] = Quantity(
                member, self._labels[j], (), vector, True, shown, position
            )
            builder.makers[member] = partial(
                builder.element, vector, position, f"{member}_position"
            )
        matrix = inputs.declare(f"{prefix}X", Matrix(tuple(members)), self.axis, dim)
        self._added.append((list(priors), vector, matrix.name))
        return Product((self.axis.dim,), matrix.name, vector)

    def _stated_intercept(self) -> tuple[Node | None, Node | None]:
        """Return the priors that are stated for the intercept as reported, and at the means."""
        naming, name = self.naming, self.names[0]
        stated, at_mean = naming.claim(name), naming.claim(key := f"{name}_at_mean")
        if at_mean and stated:
            raise at_mean.error(f"{name} has a prior already. State one of the two.")
        if at_mean and key in naming.mentioned:
            raise at_mean.error(f"{key} only names a prior, so no other prior can refer to it.")
        return stated, at_mean

    def _intercept(self) -> Expr:
        builder, name = self.builder, self.names[0]
        stated, at_mean = self._stated_intercept()
        if stated:
            return self.naming.scalar(name, stated)
        prior = self.naming.remarked(at_mean, _AT_MEANS) if at_mean else self._default(0)
        self.inputs.taken.add(name)
        law = laws.law_of(builder, prior, None, name, [])
        if law.distribution.support is not REAL or law.distribution.parts:
            raise prior.error("a prior at the predictors' means must be on the line, as normal is.")
        ref = laws.add_parameter(builder, name, self._centred(law, [0], None, name), prior, None)
        builder.outputs[name] = Quantity(name, name, (), ref, True, self.naming.shown(prior))
        builder.makers[name] = lambda: ref
        return ref

    def _thresholds(self, dim: str) -> Expr:
        """Add the ordered intercepts of a cumulative family, from which the predictor is taken."""
        builder, naming, name = self.builder, self.naming, self.names[0]
        stated, at_mean = self._stated_intercept()
        prior = naming.remarked(at_mean, _AT_MEANS) if at_mean else stated
        if not prior:
            # The outer ones lie well past whatever the largest effect spreads the rows over.
            means, sds = self.defaults.coefficients
            widest = 2 * (sds * self.basis.centred.spreads).max()
            prior = naming.default(name, normal(means[0], widest), _AT_MEANS * (len(sds) > 1))
        self.inputs.taken.add(name)
        law = laws.law_of(builder, prior, None, name, [])
        if law.limits != (None, None) or law.distribution.parts:
            raise prior.error("the thresholds' prior must have no bounds, as normal has none.")
        law = law if stated else self._centred(law, [0], None, name, is_added=True)
        vector = laws.add_parameter(builder, name, replace(law, ordered=True), prior, dim)
        for k in range(self.inputs.sizes[dim]):
            member, label = naming.name(f"{name}_{k + 1}"), f"{name}[{k + 1}]"
            builder.outputs[member] = Quantity(
                member, label, (), vector, True, naming.shown(prior), k
            )
            builder.makers[member] = partial(builder.element, vector, k, f"{member}_position")
            naming.leading.append(member)
        return vector
