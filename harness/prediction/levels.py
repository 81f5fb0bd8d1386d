"""The effects of the groups that some new rows belong to: as fitted, drawn, or at their centre."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.analysis import group_effects
from harness.analysis.draws import count_of
from harness.arrays import Array, Values
from harness.errors import InputError, listed
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import spread
from harness.model.simulate import draw
from harness.model.tree import Data, Parameter
from harness.prediction.means import expected, has_mean
from harness.prediction.populations import indexes_of
from harness.prediction.response import Response


class Levels:
    def __init__(self, response: Response, modes: Mapping[str, str], data: Data) -> None:
        """`data` holds the groups' inputs, with any new levels after the fitted ones."""
        self.response, self.modes, self.data = response, modes, data
        model, entries = response.model, response.design.entries
        self._indexes = indexes_of(response)
        self._inputs = [name for name in response.inputs if entries[name].fitted is not None]
        targets = {target for _, target in self._indexes.values()}
        self._separable = set(filter(response.is_separable, targets))
        self._effects = [
            p for p in model.parameters if p.name in response.reads and p.dim in self._separable
        ]
        replaced = [p.name for p in self._effects if modes.get(str(p.dim), "fitted") != "fitted"]
        changed = [
            name
            for name in self._inputs
            if (data.values[name][: len(model.data[name])] != model.data[name]).any()
        ]
        # A fitted level keeps its distance from its prior's centre when that centre moves.
        moving = group_effects.following(model, [*changed, *replaced], response.reads)
        self._moving = [p for p in moving if p.name not in replaced]
        stuck = group_effects.rigid(model, [*changed, *replaced], self._moving)
        if stuck := stuck or [p.name for p in self._moving if p not in self._effects]:
            raise InputError(
                f"The fitted {listed(stuck)} cannot follow a change in"
                f" {listed([*changed, *replaced])}, which does more to its prior than shift or"
                " stretch it. Keep the groups' columns as they were fitted, or ask for new groups"
                " throughout."
            )
        for p in self._effects:
            if modes.get(str(p.dim)) == "none" and not has_mean(p.law):
                raise InputError(f"groups: the prior of {p.name} has no centre to set it to.")

    def completed(self, draws: Values) -> Values:
        """Return the draws that the law reads, with the distances of the effects that move."""
        scope = Scope(self.response.model, own := self.response.with_pinned(draws))
        distances = {f"distance {p.name}": group_effects.distance(p, scope) for p in self._moving}
        return {**own, **distances}

    def _used(self, rows: Values) -> dict[str, Array]:
        """Return the levels that some rows reach, through other groups too."""
        used = {dim: np.empty(0, dtype=int) for dim in self._separable}
        for _ in self._separable:
            for name, (dim, target) in self._indexes.items():
                if target in used:
                    codes = rows[name] if name in rows else self.data.values[name]
                    used[target] = np.union1d(used[target], codes[used.get(dim, slice(None))])
        return used

    def scope(self, rows: Values, length: int, draws: Values, rng: np.random.Generator) -> Scope:
        """Return the model on some rows' inputs, with only the levels that they reach."""
        response, used = self.response, self._used(rows)
        values = dict(rows)
        for name in self._inputs:
            chosen = used.get(response.design.entries[name].dim, slice(None))
            values[name] = self.data.values[name][chosen]
        for name, (_, target) in self._indexes.items():
            if target in used:
                values[name] = np.searchsorted(used[target], values[name])
        sizes = {response.dim: length} | {dim: len(levels) for dim, levels in used.items()}
        scope = Scope(response.model.with_data(Data(values, sizes, {})), draws)
        scope |= {name: rng.standard_normal((count_of(draws), length)) for name in response.noises}
        for p in self._effects:
            scope[p.name] = self._effect(p, used[str(p.dim)], scope, count_of(draws), rng)
        return scope

    def _effect(
        self, effect: Parameter, levels: Array, scope: Scope, count: int, rng: np.random.Generator
    ) -> Array:
        model, mode = self.response.model, self.modes.get(str(effect.dim), "fitted")
        width = model.size(*effect.dims[1:])
        shape = (count, len(levels) * width)
        if mode == "new":
            return draw(effect.law, scope, shape, rng)
        if mode == "none" and effect.law.distribution.is_logarithmic and effect.law.is_plain:
            return np.broadcast_to(group_effects.placed(effect, scope, 0.0), shape)
        if mode == "none" and effect.law.distribution.event and (mean := effect.law.mean):
            return np.broadcast_to(evaluate(spread(mean, effect.dims), scope), shape)
        if mode == "none":
            return expected(effect.law, scope, shape)
        elements = np.ravel(levels[:, None] * width + np.arange(width))
        is_new = elements >= model.size(*effect.dims)
        own = np.where(is_new, 0, elements)
        if effect in self._moving:
            kept = group_effects.placed(effect, scope, scope[f"distance {effect.name}"][:, own])
        else:
            kept = scope[effect.name][:, own]
        return np.where(is_new, draw(effect.law, scope, shape, rng), kept) if is_new.any() else kept

    def described(self, rows: Values, length: int) -> pd.Categorical[str] | None:
        """Say for each row whose effects it has, as in "fitted county; new school"."""
        reached = [(self.response.dim, np.arange(length))]
        is_new: dict[str, Array] = {}
        for own, levels in reached:
            for name, (dim, target) in self._indexes.items():
                if dim == own and len(reached) <= len(self._indexes) ** 2:
                    codes = (rows[name] if name in rows else self.data.values[name])[levels]
                    reached.append((target, codes))
                    is_new[target] = is_new.get(target, False) | (
                        codes >= self.response.model.size(target)
                    )
        codes, texts = np.zeros(length, dtype=int), [""]
        for dim, mode in self.modes.items():
            words = {"fitted": ("fitted", "new"), "new": ("new",), "none": ("no",)}[mode]
            pairs = codes * 2 + (is_new[dim] if mode == "fitted" else 0)
            found, codes = np.unique(pairs, return_inverse=True)
            texts = [f"{texts[x // 2]}; {words[x % 2]} {dim}".removeprefix("; ") for x in found]
        return pd.Categorical.from_codes(codes, pd.Index(texts)) if self.modes else None
