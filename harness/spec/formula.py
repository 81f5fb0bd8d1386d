"""Lowers a formula to the same parameters and likelihood that could be written out."""

from __future__ import annotations

from functools import partial

from harness.errors import InputError, suggestion
from harness.model.law import Law
from harness.spec.builder import Builder
from harness.spec.defaults import Defaults
from harness.spec.families import FAMILIES, LINKS
from harness.spec.naming import Naming
from harness.spec.predictor import Predictor
from harness.spec.response import LeftSide
from harness.spec.syntax import Node


class Lowering:
    """Puts a family's law together from the left side, the predictors and further parameters."""

    def __init__(self, builder: Builder, formula: Node) -> None:
        self.builder, self.spec = builder, builder.spec
        if not formula.is_binary("~"):
            raise formula.error("expected a formula, such as y ~ x + (1 | group).")
        self.family = self.spec.option("family", FAMILIES) or "normal"
        links = FAMILIES[self.family].links
        self.link = self.spec.option("link", links) or links[0]
        self.axis = builder.inputs.rows("", None)
        self.naming = Naming(builder)
        self.main = Predictor(self.naming, self.axis, formula)
        self.left = LeftSide(builder, formula, self.family, self.axis)

    def lower(self) -> None:
        naming, family, main = self.naming, FAMILIES[self.family], self.main
        distribution = family.distribution
        arguments = self.left.arguments()
        rows = main.exposed(self.left.informative_rows())
        response = self.left.observed(rows, main.offset(rows), self.link)
        main.refuse(self.left.response)
        main.prepare(rows, partial(Defaults, response))
        others = {}
        for argument, (wish, template, _) in family.others.items():
            if argument in arguments:
                continue
            name = naming.name(wish)
            others[argument] = (
                name,
                naming.claim(name) or naming.default(name, main.defaults.other(template)),
            )
            naming.declare(*others[argument])
        hyperparameters = naming.mentioned & naming.stated.keys() - naming.claimed
        for name in hyperparameters:
            naming.declare(name, naming.stated[name])
        self.predictor = main.lower()
        arguments |= {key: naming.scalar(name, prior) for key, (name, prior) in others.items()}
        arguments[family.mean] = LINKS[self.link].inverse(self.predictor)
        self.left.add_likelihood(
            Law(distribution, tuple(arguments[name] for name in distribution.arguments))
        )
        for name, node in naming.stated.items():
            if name not in {*naming.claimed, *hyperparameters, naming.shared}:
                hint = suggestion(name, [*self.builder.outputs, naming.shared])
                raise InputError(f"{node.place}: the formula has no parameter {name!r}.{hint}")
