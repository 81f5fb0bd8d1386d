"""The names and priors of a formula's parameters."""

from __future__ import annotations

import copy
from dataclasses import replace

from harness.model.expressions import Expr
from harness.model.names import unused
from harness.model.tree import Quantity
from harness.spec import written
from harness.spec.builder import Builder
from harness.spec.syntax import Node, parse


class Naming:
    def __init__(self, builder: Builder) -> None:
        self.builder, self.spec = builder, builder.spec
        self.stated = self.spec.parameters
        # The stated priors that a term has claimed. Any other is a prior's own parameter.
        self.claimed: set[str] = set()
        # The names that stated priors refer to.
        self.mentioned = {name.value for node in self.stated.values() for name in node.free_names()}
        self.names: set[str] = set()
        # The population's coefficients, which are reported first.
        self.leading: list[str] = []
        # What the reader should know about the design.
        self.notes: list[str] = []
        self._shown: dict[Node, str] = {}
        # What begins the names of one predictor's coefficients, as in sigma_Intercept.
        self.prefix = ""
        # The name of the residual sd, if that is one parameter.
        self.noise: str | None = None

    def within(self, parameter: str) -> Naming:
        """Return a view for the predictor of another parameter. It shares all but the prefix."""
        view = copy.copy(self)
        view.prefix = f"{parameter}_"
        return view

    @property
    def shared(self) -> str:
        """The name under which one prior is stated for all of a predictor's slopes."""
        return f"{self.prefix}coefficients"

    def name(self, wish: str) -> str:
        self.names.add(name := unused(wish, {*self.names, *self.spec.prior, *self.spec.define}))
        return name

    def claim(self, *keys: str) -> Node | None:
        """Return the prior that is stated under the first of these names that has one."""
        found = [key for key in keys if key in self.stated]
        self.claimed.update(found)
        return self.stated[found[0]] if found else None

    def default(self, name: str, prior: str, remark: str = "") -> Node:
        return self.remarked(parse(prior, self.spec.place(f"default prior of {name}")), remark)

    def remarked(self, prior: Node, remark: str) -> Node:
        self._shown[prior] = f"{prior.text} {remark}".strip()
        return prior

    def shown(self, prior: Node) -> str:
        return self._shown.get(prior, prior.text)

    def declare(self, name: str, prior: Node) -> None:
        self.builder.inputs.taken.add(name)
        written.declare_parameters(self.builder, {name: prior})

    def declare_hyperparameters(self) -> None:
        """Declare the stated priors that others name, and that nothing has claimed by now."""
        for name in self.mentioned & self.stated.keys() - self.claimed:
            self.claimed.add(name)
            self.declare(name, self.stated[name])

    def scalar(self, name: str, prior: Node, label: str | None = None) -> Expr:
        if "by" in prior.keywords:
            raise prior.error("this parameter has one value. For groups, add a term (1 | group).")
        self.declare(name, prior)
        expr, outputs = self.builder.meaning(name, prior), self.builder.outputs
        outputs[name] = replace(outputs[name], label=label or name, description=self.shown(prior))
        return expr

    def scale(self, name: str, prior: Node) -> Expr:
        """Add a scalar that must be positive."""
        expr = self.scalar(name, prior)
        if self.builder.range_of(expr)[0] < 0:
            raise prior.error(f"{name} must be positive. Use a prior such as half_normal.")
        return expr

    def report(self, name: str, source: Expr, description: str) -> None:
        self.builder.outputs[name] = Quantity(name, name, source.dims, source, True, description)
        self.builder.makers[name] = lambda: source
