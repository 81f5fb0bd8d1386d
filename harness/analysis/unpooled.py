"""Each group's own maximum-likelihood estimate, with its profile-likelihood interval."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from harness.analysis.draws import trial_values
from harness.analysis.priors import in_likelihood
from harness.arrays import Array, Values
from harness.formats.findings import Unpooled
from harness.model.ascent import ascend
from harness.model.derivatives import Derivatives
from harness.model.dimensions import along
from harness.model.distributions import WRITABLE
from harness.model.evaluate import Scope, log_likelihood
from harness.model.expressions import Expr, Take, walk
from harness.model.law import Law
from harness.model.tree import Definition, Input, Model, Parameter

# Half the 95% point of a chi-square with one degree of freedom.
DROP = 1.920729410347062
# A profile that has not dropped after this many doublings of its reach never does.
DOUBLINGS = 11


class _Groups:
    """The likelihood of each level of a group, with other parameters at their posterior means."""

    def __init__(self, model: Model, name: str, draws: Values) -> None:
        dim = next(str(p.dim) for p in model.parameters if p.name == name)
        read = in_likelihood(model)
        free = [p.name for p in model.parameters if p.dim == dim and p.name in read]
        fixed = {p.name: p for p in model.parameters if p.name not in free}
        inputs = {
            name: Input(
                draws[name].mean(axis=0).reshape([model.size(dim) for dim in p.dims]), p.dims
            )
            for name, p in fixed.items()
        }
        steps = [Parameter(name, along(dim), Law(WRITABLE["flat"], ())) for name in free]
        definitions = [step for step in model.steps if isinstance(step, Definition)]
        self.model = replace(
            model, inputs={**model.inputs, **inputs}, steps=(*steps, *definitions), factors=()
        ).density_only()
        self.names, self.derivatives = free, Derivatives(self.model)
        self.start = np.column_stack([draws[name].mean(axis=0) for name in free])
        self.scale = self.start.std(axis=0) + np.array(
            [draws[name].std(axis=0).mean() for name in free]
        )
        self._rows = [(item, self._index(item.exprs, dim)) for item in self.model.likelihoods]

    def _index(self, exprs: tuple[Expr, ...], dim: str) -> Array | None:
        nodes = (node for expr in exprs for node in walk(self.model.inlined(expr)))
        takes = [
            n
            for n in nodes
            if isinstance(n, Take) and n.vector.dim == dim and n.dim == exprs[0].dim
        ]
        return self.model.data[takes[0].index] if takes else None

    @property
    def are_separate(self) -> bool:
        has_rows = any(index is not None for _, index in self._rows)
        return has_rows and self.derivatives.partition.local.size == self.start.size

    def height(self, theta: Array) -> Array:
        scope, total = (
            Scope(self.model, dict(zip(self.names, theta.T, strict=True))),
            np.zeros(len(theta)),
        )
        for likelihood, index in self._rows:
            if index is not None:
                total += np.bincount(index, log_likelihood(likelihood, scope), len(theta))
        return np.where(np.isnan(total), -np.inf, total)

    def slopes(self, theta: Array) -> tuple[Array, Array]:
        _, gradient, curvature = self.derivatives.at(theta.T.ravel())
        # The ridge keeps a direction that a group's rows say nothing about from being singular.
        ridge = np.diag(1e-7 / self.scale**2)
        return (
            np.nan_to_num(gradient.reshape(-1, len(theta)).T),
            np.nan_to_num(curvature.local) + ridge,
        )

    def maximise(self, theta: Array, free: list[int], steps: int) -> tuple[Array, Array]:
        def among(points: Array, levels: Array) -> Array:
            whole = theta.copy()
            whole[levels] = points
            return whole

        def survey(points: Array, levels: Array) -> tuple[Array, Array, Array]:
            whole = among(points, levels)
            gradient, curvature = (x[levels] for x in self.slopes(whole))
            step = np.zeros(points.shape)
            step[:, free] = np.linalg.solve(
                curvature[:, free][:, :, free], gradient[:, free, None]
            )[..., 0]
            step /= np.maximum(1, np.abs(step / self.scale).max(axis=1, keepdims=True) / 50)
            return self.height(whole)[levels], step, np.vecdot(step, gradient)

        def heights(points: Array, levels: Array) -> Array:
            tries = points.swapaxes(0, 1)
            return np.column_stack([self.height(among(x, levels))[levels] for x in tries])

        best = ascend(survey, heights, theta, 1e-9, steps).points if free else theta
        return best, self.height(best)

    def profile(self, origin: Array, k: int, value: Array) -> tuple[Array, Array]:
        """Maximise with coordinate k held at a value, starting along the ridge through `origin`."""
        others, theta = [j for j in range(origin.shape[1]) if j != k], origin.copy()
        curvature = self.slopes(origin)[1][:, others]
        theta[:, others] -= (
            np.linalg.solve(curvature[:, :, others], curvature[:, :, [k]])[..., 0]
            * (value - origin[:, k])[:, None]
        )
        theta[:, k] = value
        return self.maximise(theta, others, 12)

    def bound(self, best: Array, top: Array, k: int, sign: int) -> Array:
        inner, inner_drop = best.copy(), np.zeros(len(best))
        outer, outer_drop = np.full(len(best), np.nan), np.zeros(len(best))
        for attempt in range(DOUBLINGS + 12):
            is_open = np.isnan(outer)
            # The root of the drop is close to linear, so a secant step lands near the bound.
            share = (np.sqrt(DROP) - np.sqrt(inner_drop)) / (
                np.sqrt(outer_drop) - np.sqrt(inner_drop)
            )
            share = 0.5 if attempt % 4 == 3 else np.clip(np.nan_to_num(share, nan=0.5), 0, 1)
            reach = sign * self.scale[k] * 2.0 ** (attempt - 1) * (attempt < DOUBLINGS)
            value = np.where(
                is_open, inner[:, k] + reach, inner[:, k] + share * (outer - inner[:, k])
            )
            theta, height = self.profile(inner, k, value)
            drop = np.clip(top - height, 0, 1e6)
            beyond = drop > DROP
            outer, outer_drop = np.where(beyond, value, outer), np.where(beyond, drop, outer_drop)
            inner[~beyond], inner_drop[~beyond] = theta[~beyond], drop[~beyond]
            if (np.abs(drop - DROP) < 1e-5).all():
                break
        nearer = np.where(outer_drop - DROP < DROP - inner_drop, outer, inner[:, k])
        return np.where(np.isnan(outer), sign * np.inf, nearer)


def has_rows_of_its_own(model: Model, name: str) -> bool:
    """Whether the likelihood reads a parameter, and no row reads two levels of its group."""
    dim = next(p.dim for p in model.parameters if p.name == name)
    if any(p.dim == dim and (p.dims[1:] or not p.law.is_free_by_element) for p in model.parameters):
        return False
    return name in in_likelihood(model) and _Groups(model, name, trial_values(model)).are_separate


def unpooled(model: Model, name: str, draws: Values) -> Unpooled:
    """Return the estimates and their bounds, which are infinite where there is none."""
    groups = _Groups(model, name, draws)
    k = groups.names.index(name)
    best, top = groups.maximise(groups.start, list(range(len(groups.names))), 30)
    low, high = (groups.bound(best, top, k, sign) for sign in (-1, 1))
    return {
        "estimate": np.where(np.isfinite(high - low), best[:, k], np.nan).tolist(),
        "low": low.tolist(),
        "high": high.tolist(),
    }
