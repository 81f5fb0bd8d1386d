"""Samples a Gaussian process as unit normals of its posterior given the kernel, not of its prior.

The process is f = M z, where M follows the kernel's parameters. Informative data pin f, so z lies
on a thin ridge that turns with M. With the data's precision A and pull r for f, z given M has
precision I + M'AM, and the rewrite whitens that at every point (Murray and Adams, 2010, call a
like form surrogate data). It leaves the posterior as it is, however rough A and r may be.
"""

from __future__ import annotations

import graphlib
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Array
from harness.model import algebra
from harness.model.derivatives import Derivatives
from harness.model.distributions import WRITABLE
from harness.model.evaluate import Scope, constrain, evaluate, unconstrain
from harness.model.expressions import Call, Expr, Op, Ref, call, names_in, number, walk
from harness.model.law import Law
from harness.model.tree import Definition, Factor, Input, Model, Parameter
from harness.optimize import search, structure
from harness.optimize.newton import climb_each

# Each point factors a matrix of this size.
MAX_SIZE = 150
# The curvature is measured as one dense matrix.
MAX_PARAMETERS = 2_000
_SPAN = (0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995)
_UNIT_NORMAL = Law(WRITABLE["normal"], (number(0), number(1)))

type Step = Parameter | Definition


@dataclass(frozen=True)
class _Process:
    """f = factor * z, or factor * (root @ z)."""

    z: Parameter
    f: Ref
    factor: Expr
    root: Expr | None


def _process(model: Model, z: Parameter) -> _Process | None:
    read = model.reads(*model.density_exprs) & model.definitions.keys()
    readers = [name for name in read if z.name in names_in(model.definitions[name])]
    if len(readers) != 1 or z.name in names_in(*model.density_exprs):
        return None
    expr, root = model.definitions[readers[0]], None
    if not (isinstance(expr, Call) and expr.function == "multiply" and expr.dims == z.dims):
        return None
    factor, rest = expr.arguments
    if isinstance(rest, Op) and rest.operation == "inner" and not factor.dims:
        rest, root = rest.arguments
    kernel = model.inlined(root or factor)
    scalars = {p.name for p in model.parameters if not p.dims}
    has_kernel = any(isinstance(x, Call) and x.function == "exp" and x.dims for x in walk(kernel))
    if rest == z.ref and has_kernel and model.parameters_in(factor, kernel) <= scalars:
        return _Process(z, Ref(z.dims, readers[0]), factor, root)
    return None


def _processes(model: Model) -> list[_Process]:
    vectors = [p for p in model.parameters if len(p.dims) == 1 and p.law == _UNIT_NORMAL]
    found = (_process(model, z) for z in vectors if model.size(z.dim) <= MAX_SIZE)
    return list(filter(None, found)) if model.dimension <= MAX_PARAMETERS else []


def _in_order(steps: list[Step]) -> tuple[Step, ...]:
    by_name = {step.name: step for step in steps}
    reads = {
        x.name: sorted(names_in(*(x.law.exprs if isinstance(x, Parameter) else [x.expr])))
        for x in steps
    }
    order = graphlib.TopologicalSorter(reads).static_order()
    return tuple(by_name[name] for name in order if name in by_name)


@dataclass(frozen=True, eq=False)
class Conditioned:
    original: Model
    model: Model
    # Each new parameter, in terms of the original ones and the new definitions.
    inverses: dict[str, Expr]
    # The original parameter that each stands for, and is linear in.
    replaced: dict[str, str]
    # Points to climb from that stand for a whole search, where only the kernels can have modes.
    starts: Array | None = None

    def moved(self, points: Array) -> Array:
        """Map points of the original model's layout to this one's."""
        before = constrain(self.original, points)
        scope = Scope(self.model, {name: before[name] for name in self.original.slices})
        raws = {name: evaluate(expr, scope) for name, expr in self.inverses.items()}
        return unconstrain(self.model, scope | raws)

    def log_jacobian(self, scope: Scope) -> float:
        """Measure that of the map to the original values at one point, to check the factors by."""
        values, total = {name: scope[name] for name in self.model.slices}, 0.0
        for raw, name in self.replaced.items():
            steps = np.eye(len(values[raw]) + 1, len(values[raw]), -1)
            found = Scope(self.model, values | {raw: values[raw] + steps})[name]
            total += np.linalg.slogdet(found[1:] - found[0])[1]
        return total


class _Rewriting:
    def __init__(self, model: Model, processes: list[_Process], at: Scope) -> None:
        """`at` holds the parameters' values where the data's curvature is measured."""
        self.model, self.at, self.inputs = model, at, dict(model.inputs)
        self.steps = {step.name: step for step in model.steps}
        self.factors, self.inverses = list(model.factors), dict[str, Expr]()
        self.replaced: dict[str, str] = {}
        heights, spreads = {x.f.name for x in processes}, structure.spreads(model)
        # The coefficients that make up for a process, as the intercept does for its level.
        self.coefficients = [
            p
            for p in model.parameters
            if p.law.distribution.is_location_scale
            and p.law.limits == (None, None)
            and p.law.is_plain
            and len(p.dims) < 2
            and p.name not in spreads | {x.z.name for x in processes}
            and not model.parameters_in(p.law["scale"])
        ]
        flat = Law(WRITABLE["flat"], ())
        steps = [
            Parameter(x.name, model.definitions[x.name].dims, flat) if x.name in heights else x
            for x in model.steps
        ]
        self.freed = replace(model, steps=tuple(steps))
        self.point = unconstrain(self.freed, {name: at[name] for name in self.freed.slices})
        derivatives = Derivatives(self.freed)
        _, self.gradient, curvature = derivatives.at(self.point)
        self.precision = curvature.dense(derivatives.partition)
        shifts = [self._whiten(process) for process in processes]
        for p in self.coefficients:
            self._shear(p, [own[p.name] for own in shifts])

    def _fresh(self, name: str) -> str:
        return self.model.fresh(name, [*self.steps, *self.inputs])

    def _input(self, name: str, value: Array, *dims: str) -> Ref:
        self.inputs[name := self._fresh(name)] = Input(np.ascontiguousarray(value), dims)
        return Ref(dims, name)

    def _define(self, name: str, expr: Expr) -> Ref:
        self.steps[name := self._fresh(name)] = Definition(name, expr)
        return Ref(expr.dims, name)

    def _sharpness(self, name: str) -> Expr | None:
        """Return the data's precision over that which was measured, if one scale sets it."""
        (scale, *others) = {item.law.first("scale") for item in self.model.likelihoods}
        if others or not scale or scale.dims or not self.model.parameters_in(scale):
            return None
        if not all(item.law.distribution.is_location_scale for item in self.model.likelihoods):
            return None
        self.inputs[name := self._fresh(name)] = Input(np.reshape(evaluate(scale, self.at), ()))
        return Ref((), name) / scale

    def _whiten(self, process: _Process) -> dict[str, Expr]:
        """Replace z, and return how far the process moves each coefficient."""
        z, name, (dim,), slices = process.z, process.z.name, process.z.dims, self.freed.slices
        own = np.r_[slices[process.f.name]]
        others = np.r_[(slice(0, 0), *(slices[p.name] for p in self.coefficients))]
        among, across = self.precision[np.ix_(others, others)], self.precision[np.ix_(others, own)]
        units = np.abs(among.diagonal())[:, None] ** -0.5
        moves = units * (np.linalg.pinv(units * among * units.T, hermitian=True) @ (units * across))
        sizes, axes = np.linalg.eigh(self.precision[np.ix_(own, own)] - across.T @ moves)
        precision = axes * np.maximum(sizes, 0) @ axes.T
        pull = self.gradient[own] - self.gradient[others] @ moves + precision @ self.point[own]
        a, r = self._input(f"{name}_A", precision, dim, dim), self._input(f"{name}_r", pull, dim)
        sharpness = self._sharpness(f"{name}_measured_at") or number(1)
        factor = self._define(f"{name}_factor", process.factor * sharpness)
        if process.root:
            turned = self._define(f"{name}_turned", factor * algebra.transposed(process.root))
            gained, pulled = (
                algebra.inner(algebra.inner(turned, a), turned),
                algebra.inner(turned, r),
            )
            # Rounding leaves the product short of symmetric, which Stan refuses.
            gained = self._define(f"{name}_gained", gained)
            gained = 0.5 * (gained + algebra.transposed(gained))
        else:
            gained, pulled = algebra.as_columns(factor, dim) * factor * a, factor * r
        unit = self._input(f"{name}_unit", np.eye(len(own)), dim, dim)
        root = self._define(f"{name}_root", algebra.cholesky(unit + gained))
        centre = self._define(f"{name}_centre", algebra.solved(root, sharpness * pulled))
        raw = Ref(z.dims, self._fresh(f"{name}_raw"))
        self.steps[raw.name] = Parameter(raw.name, z.dims, _UNIT_NORMAL)
        self.steps[name] = Definition(name, algebra.inner(algebra.solved(root, unit), raw + centre))
        self.inverses[raw.name] = algebra.inner(algebra.transposed(root), z.ref) - centre
        self.replaced[raw.name] = name
        term = 0.5 * (raw**2 - z.ref**2) - call("log", algebra.diagonal(root))
        self.factors.append(Factor(self._fresh(f"{name}_jacobian"), term, raw.name))
        shifts, start = {}, 0
        for p in self.coefficients:
            rows = moves[start : (start := start + self.model.size(*p.dims))]
            weights = self._input(f"{p.name}_on_{name}", rows if p.dims else rows[0], *p.dims, dim)
            shifts[p.name] = algebra.inner(weights, process.f)
        return shifts

    def _shear(self, p: Parameter, shifts: list[Expr]) -> None:
        shift = self._define(f"{p.name}_shift", sum(shifts[1:], shifts[0]))
        raw = Ref(p.dims, self._fresh(f"{p.name}_shifted"))
        law = p.law.replacing(location=p.law["location"] + shift)
        self.steps[raw.name], self.replaced[raw.name] = Parameter(raw.name, p.dims, law), p.name
        self.steps[p.name], self.inverses[raw.name] = Definition(p.name, raw - shift), p.ref + shift

    def result(self) -> Conditioned:
        steps = _in_order(list(self.steps.values()))
        model = replace(self.model, inputs=self.inputs, steps=steps, factors=tuple(self.factors))
        return Conditioned(self.model, model, self.inverses, self.replaced)


def _climbed(model: Model, start: Array, held: set[str]) -> Array:
    free = structure.all_but(model, held)
    return np.asarray(climb_each(Derivatives(model), start[None], free, 0.01, 30).settled[0])


def _starts(model: Model, point: Array, kernels: set[str], rng: np.random.Generator) -> Array:
    """Return a point, and others like it whose kernels span their priors."""
    drawn = np.quantile(search.prior_points(model, 400, rng), _SPAN, axis=0)
    others = np.where(structure.all_but(model, kernels), point, rng.permuted(drawn, axis=0))
    return np.vstack([point, others])


def conditioned(model: Model, rng: np.random.Generator) -> Conditioned | None:
    """Return the rewrite, if the model has a process that it knows."""
    if not (processes := _processes(model)):
        return None
    kernels = model.parameters_in(*(y for x in processes for y in (x.factor, x.root) if y))
    of_groups = structure.prior_spreads(model) - kernels
    held = kernels | of_groups | structure.likelihood_spreads(model)
    point = _climbed(model, search.central_point(model, rng), held)
    try:
        # The first rewrite has a joint mode that can be trusted, where the second is measured.
        first = _Rewriting(model, processes, constrain(model, point)).result()
        point = _climbed(first.model, first.moved(point), of_groups)
        found = _Rewriting(model, processes, constrain(first.model, point)).result()
    except (np.linalg.LinAlgError, graphlib.CycleError):
        return None
    added = (x.value for name, x in found.model.inputs.items() if name not in model.inputs)
    if not all(np.isfinite(value).all() for value in added):
        return None
    if of_groups or not structure.is_concave(model, held):
        return found
    return replace(found, starts=_starts(found.model, point, kernels, rng))
