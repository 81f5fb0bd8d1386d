"""Finds the products of powers of the scales that the other parameters' curvature is a sum of.

Only the products are worked out here. `funnel` measures what each is multiplied by.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable

from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Call, Expr, Number, Ref, Take, number, operands
from harness.model.law import Law
from harness.model.tree import Model

# A parameter's name, and whether this stands for its distance below its upper bound.
type Atom = tuple[str, bool]
type Monomial = tuple[tuple[Atom, float], ...]
type Sum = set[Monomial]

_MOST_TERMS = 400


class _Opaque(Exception):
    """These scales enter in some other way, so a bend must leave them alone."""

    def __init__(self, names: set[str]) -> None:
        self.names = names


def _merged(pairs: Iterable[tuple[Atom, float]]) -> Monomial:
    powers = defaultdict[Atom, float](float)
    for atom, power in pairs:
        powers[atom] += power
    return tuple(sorted((atom, power) for atom, power in powers.items() if power))


class Expansion:
    """Follows as many of some scales as it can. What is not among all `scales` is inner."""

    def __init__(self, model: Model, scales: set[str], wanted: set[str]) -> None:
        self.model, self.inner = model, model.slices.keys() - scales
        self._by_name = {parameter.name: parameter for parameter in model.parameters}
        self.followed = set(filter(self._starts_at_zero, wanted))
        while True:
            try:
                self._expand_all()
                return
            except _Opaque as opaque:
                self.followed -= opaque.names

    def _starts_at_zero(self, name: str) -> bool:
        low, high = self._by_name[name].law.bounds
        if low is None or self.model.parameters_in(low, high or low):
            return False
        return not evaluate(low, Scope(self.model)).any()

    def _expand_all(self) -> None:
        model = self.model
        self.terms: Sum = {()}
        # What each inner parameter is multiplied by on its way to the data.
        self.multipliers = defaultdict[str, Sum](set)
        self._known: dict[tuple[Expr, float], Sum] = {}
        for parameter in model.parameters:
            if parameter.name in self.inner:
                self._add(parameter.law, parameter.ref)
        for item in model.likelihoods:
            for monomial in self._add(item.law, item.response):
                for name in self._names(monomial) & self.inner:
                    self.multipliers[name].add(self._outer(monomial))
        for factor in model.factors:
            if model.parameters_in(factor.expr) & self.inner:
                self._refuse(factor.expr)
        for monomial in self.terms:
            # A vector of scales stands for a term in each element, so two would need their pairs.
            if len(vectors := {x for x in self._names(monomial) if self._by_name[x].dims}) > 1:
                raise _Opaque(vectors)
        self.followed &= {name for term in self.terms for name in self._names(term)}

    def _names(self, monomial: Monomial) -> set[str]:
        return {name for (name, _), _ in monomial}

    def _outer(self, monomial: Monomial) -> Monomial:
        return tuple(pair for pair in monomial if pair[0][0] not in self.inner)

    def _refuse(self, *exprs: Expr) -> None:
        if names := self.model.parameters_in(*exprs) & self.followed:
            raise _Opaque(names)

    def _add(self, law: Law, x: Expr) -> Sum:
        """Add a law's terms, and return the monomials of what it squares."""
        model = self.model
        is_square = law.distribution.is_gaussian and law.is_plain
        if is_square and not model.parameters_in(law["scale"]) & self.inner:
            residual = self._sum(x, 1) | self._sum(law["location"], 1)
            weight = self._sum(law["scale"], -2)
        else:
            # Its curvature is measured where its arguments are the mode's, so none may be a scale.
            self._refuse(*law.having("scale", "rate", "shape", "exponent"))
            residual, weight = {()}.union(*(self._sum(e, 1) for e in (x, *law.exprs))), {()}
            for names in (self._names(monomial) for monomial in residual):
                if names and not names & self.inner:
                    raise _Opaque(names)
        linear = {monomial for monomial in residual if self._names(monomial) & self.inner}
        if vectors := {
            n for m in residual for n in self._names(m) - self.inner if self._by_name[n].dims
        }:
            raise _Opaque(vectors)
        left, right = ({self._outer(monomial) for monomial in own} for own in (linear, residual))
        self.terms |= self._product(self._product(left, right), weight)
        return linear

    def _product(self, a: Sum, b: Sum) -> Sum:
        found = {_merged([*x, *y]) for x, y in itertools.product(a, b)}
        if len(found) > _MOST_TERMS and (
            names := set().union(*map(self._names, found)) - self.inner
        ):
            # Correlations are what make so many.
            raise _Opaque({x for x in names if self._by_name[x].law.bounds[1]} or names)
        return found

    def _sum(self, expr: Expr, power: float) -> Sum:
        """Return the monomials of a power of an expression."""
        if (key := (expr := self.model.resolved(expr), power)) not in self._known:
            is_constant = not self.model.parameters_in(expr) & (self.followed | self.inner)
            self._known[key] = {()} if is_constant else self._expanded(expr, power)
        return self._known[key]

    def _expanded(self, expr: Expr, power: float) -> Sum:
        match expr:
            case Ref(name=name):
                return {(((name, False), power),)}
            case Take(vector=a) | Call(function="negate", arguments=(a,)):
                return self._sum(a, power)
            case Call(function="multiply" | "divide" as function, arguments=(a, b)):
                other = power if function == "multiply" else -power
                return self._product(self._sum(a, power), self._sum(b, other))
            case Call(function="sqrt", arguments=(a,)):
                return self._sum(a, power / 2)
            case Call(function="power", arguments=(a, Number(value=value))):
                return self._sum(a, power * value)
            case Call(function="subtract", arguments=(Number() as top, Ref(name=name))) if (
                name in self.followed and self._by_name[name].law.bounds[1] == top == number(1)
            ):
                return {(((name, True), power),)}
        has_inner = bool(self.model.parameters_in(expr) & self.inner)
        if not has_inner and getattr(expr, "function", "") not in ("add", "subtract"):
            self._refuse(expr)
        # By the chain rule, any function of inner parameters brings the terms of its arguments.
        parts: Sum = set().union(*(self._sum(x, 1) for x in operands(expr)))
        if getattr(expr, "operation", "") == "inner":
            parts = self._product(*(self._sum(x, 1) for x in operands(expr)))
        if len(parts) == 1:
            return {_merged((atom, power * own) for atom, own in parts.pop())}
        if power < 1 or power % 1 or power > 4:
            self._refuse(expr)
            return parts
        found = parts
        for _ in range(int(power) - 1):
            found = self._product(found, parts)
        return found
