"""A formula's gp() terms: Gaussian processes with a squared exponential kernel."""

from __future__ import annotations

import math

import numpy as np
from scipy import spatial

from harness.model import algebra, kernels
from harness.model.distributions import WRITABLE
from harness.model.expressions import Expr, Product, Take, call, number
from harness.model.law import Law
from harness.model.tree import Input
from harness.spec import laws, spectral, terms
from harness.spec.builder import Elsewhere
from harness.spec.defaults import Defaults
from harness.spec.inputs import Axis
from harness.spec.naming import Naming
from harness.spec.recipes import Column, Matrix
from harness.spec.syntax import Node

# The share of the variance that is added to the diagonal, which keeps rounding out of its root.
JITTER = 1e-8


class Process:
    def __init__(self, naming: Naming, axis: Axis, node: Node) -> None:
        self.naming, self.axis, self.node = naming, axis, node
        self.builder, self.inputs = naming.builder, naming.builder.inputs
        variables = spectral.arguments(node)[0]
        self.builder.columns.complete(node, axis.rows)
        self.state = self.builder.columns.state(node)
        self.title = naming.prefix + terms.run_together("gp", *(x.text for x in variables))

    def parts(self, defaults: Defaults) -> list[Expr]:
        naming, (shape, scale) = self.naming, self.state["prior"]
        sd_name, name = naming.name(f"sdgp_{self.title}"), naming.name(f"lscale_{self.title}")
        sd_prior = naming.claim(sd_name) or naming.default(sd_name, defaults.curve_sd(1))
        unit = float(self.state["unit"])
        prior = naming.claim(name) or naming.default(
            name,
            f"inverse_gamma({shape:.4g}, {scale:.4g})",
            f"in units of {unit:.6g}" * (unit != 1),
        )
        sd, length = naming.scale(sd_name, sd_prior), naming.scale(name, prior)
        return [(self._exact if "knots" in self.state else self._approximate)(sd, length)]

    def _standard(self, count: int) -> tuple[str, Expr]:
        dim = self.inputs.stated(count)
        name = self.inputs.claim(self.naming.name(f"zgp_{self.title}"))
        law = Law(WRITABLE["normal"], (number(0), number(1)))
        z = laws.add_parameter(self.builder, name, law, self.node, dim)
        self.naming.report(name, z, "normal(0, 1)")
        return dim, z

    def _column(self, j: int) -> Column:
        return Column(((self.node, j),))

    def _approximate(self, sd: Expr, length: Expr) -> Expr:
        count, width = self.state["frequencies"].shape
        (dim, z), inputs = self._standard(count), self.inputs
        item = Input((self.state["frequencies"] ** 2).sum(axis=1), (dim,))
        squares = inputs.add(f"{self.title}_eigenvalues", item)
        # The root of the kernel's spectral density.
        height = sd * (math.sqrt(2 * math.pi) * length) ** (width / 2)
        weights = height * call("exp", -0.25 * length**2 * squares) * z
        recipe = Matrix(tuple(map(self._column, range(count))))
        matrix = inputs.declare(f"X_{self.title}", recipe, self.axis, dim)
        named = self.builder.add_definition(f"{self.title}_weights", weights)
        return Product((self.axis.dim,), matrix.name, named)

    def _exact(self, sd: Expr, length: Expr) -> Expr:
        knots, title, define = self.state["knots"], self.title, self.builder.add_definition
        (dim, z), inputs = self._standard(len(knots)), self.inputs
        places = [inputs.add(f"{title}_knots", Input(x, (dim,))) for x in knots.T]
        lengths = [length] * len(places)
        kernel = kernels.squared_exponential(list(map(kernels.gaps, places)), lengths)
        jitter = inputs.add(f"{title}_jitter", Input(JITTER * np.eye(len(knots)), (dim, dim)))
        root = define(f"{title}_root", algebra.cholesky(kernel + jitter))
        heights = define(f"{title}_heights", sd * algebra.inner(root, z))
        own = spatial.KDTree(knots).query(self.builder.columns.basis(self.node)[self.axis.rows])[1]
        index = inputs.add(f"{title}_idx", Input(np.asarray(own), (self.axis.dim,), "index", dim))
        recipes = (Matrix.vector(self._column(j)) for j in range(len(places)))
        rows = [inputs.declare(f"x_{title}", recipe, self.axis) for recipe in recipes]
        gaps = [algebra.as_columns(x, dim) - knot for x, knot in zip(rows, places, strict=True)]
        across = kernels.squared_exponential(gaps, lengths)
        inverse = algebra.solved(root, algebra.identity(dim))
        weights = define(f"{title}_weights", sd * algebra.inner(inverse, z))
        left = 1 + JITTER - algebra.summed(algebra.solved(root, across) ** 2)
        by_row = define(title, Take((self.axis.dim,), heights, index.name))
        self.builder.elsewhere[by_row.name] = Elsewhere(
            algebra.inner(across, weights), sd * call("sqrt", call("abs", left)), weights.name
        )
        return by_row
