"""Lowers a formula to the same parameters and likelihood that could be written out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from harness.errors import InputError, listed
from harness.model.law import Law
from harness.spec import further, unwritable
from harness.spec.builder import Builder
from harness.spec.category_families import OF_CATEGORIES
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
        self.family = self._option("family", [*FAMILIES, *OF_CATEGORIES])
        links = (OF_CATEGORIES.get(self.family) or FAMILIES[self.family]).links
        self.link = self._option("link", links)
        self.axis = builder.inputs.rows("", None)
        self.naming = Naming(builder)
        self.main = Predictor(self.naming, self.axis, formula)
        self.left = LeftSide(builder, formula, self.family, self.axis)
        self.predictors = [self.main]
        # The link of each further parameter that has a formula.
        self.links: dict[str, str] = {}

    def _option(self, key: str, choices: Sequence[str]) -> str:
        """Return the family or the link. The first choice is the default."""
        if (given := str(self.spec.config.get(key, choices[0]))) in choices:
            return given
        if (name := given.partition("(")[0].strip()) in choices:
            problem = f"write the name alone, {name}, and any link under `link`."
        elif key == "link" and unwritable.refusal(name, key):
            problem = f"{self.family} cannot take the link {name}. It has {listed(choices)}."
        else:
            unknown = f"{given!r} is not known.{unwritable.hint(name, choices)}"
            problem = unwritable.refusal(name, key) or unknown
        raise InputError(f"{self.spec.place(key)}: {problem}")

    def lower(self) -> None:
        if self.family in OF_CATEGORIES:
            law, self.predictors = OF_CATEGORIES[self.family].lower(self.main, self.left, self.link)
        else:
            law = self._law()
        self.left.add_likelihood(law)
        shared = [predictor.naming.shared for predictor in self.predictors]
        for name, node in self.naming.stated.items():
            if name not in {*self.naming.claimed, *shared}:
                hint = unwritable.hint(name, [*self.builder.outputs, *shared])
                raise InputError(f"{node.place}: the formula has no parameter {name!r}.{hint}")

    def _law(self) -> Law:
        naming, family, main = self.naming, FAMILIES[self.family], self.main
        distribution = family.distribution
        arguments = self.left.arguments()
        names = {other.name: argument for argument, other in family.others.items()}
        modelled = further.by_parameter(naming, self.axis, names)
        self.predictors += modelled.values()
        rows = main.exposed(self.left.informative_rows())
        response = self.left.observed(rows, main.offset(rows), self.link)
        for predictor in self.predictors:
            predictor.refuse(self.left.response)
        main.prepare(rows, partial(Defaults, response))
        others = {}
        for argument, (wish, template, link) in family.others.items():
            if argument in arguments and argument in modelled:
                raise modelled[argument].formula.error(f"se() leaves no {wish}: add sigma = TRUE.")
            if argument in modelled:
                usual = naming.default(wish, main.defaults.other(template))
                level = LINKS[link].forward(further.typical(self.builder, usual))
                further.prepare(modelled[argument], rows, response, level)
                self.links[wish] = link
            if argument in arguments or argument in modelled:
                continue
            name = naming.name(wish)
            others[argument] = (
                name,
                naming.claim(name) or naming.default(name, main.defaults.other(template)),
            )
            naming.declare(*others[argument])
            naming.noise = name if wish == "sigma" else naming.noise
        naming.declare_hyperparameters()
        arguments[family.mean] = LINKS[self.link].inverse(main.lower())
        for argument, predictor in modelled.items():
            arguments[argument] = LINKS[family.others[argument].link].inverse(predictor.lower())
        arguments |= {key: naming.scalar(name, prior) for key, (name, prior) in others.items()}
        return Law(distribution, tuple(arguments[name] for name in distribution.arguments))
