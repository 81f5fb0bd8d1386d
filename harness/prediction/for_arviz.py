"""The groups of an ArviZ tree that follow from a run's model, and so need not be stored."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from harness.agreement.posterior import Posterior, variables_of
from harness.analysis.draws import count_of, gather, in_parts
from harness.analysis.priors import log_priors, undrawable
from harness.analysis.rows import alone, looks_back, with_trials
from harness.arrays import Array, Values
from harness.errors import InputError, listed
from harness.model.constants import normalised
from harness.model.evaluate import Scope
from harness.model.simulate import draw_prior, outputs
from harness.model.tree import Likelihood, Model
from harness.optimize.stable import stabilised
from harness.prediction.fit import NoModel, changed_priors, mismatch
from harness.prediction.replicates import pointwise, simulated
from harness.prediction.response import title_of
from harness.records import netcdf
from harness.records.run import RunRecord
from harness.spec.build import Problem
from harness.spec.schema import choice
from harness.system.memory import free_memory, size_text

GROUPS = ("log_likelihood", "log_prior", "posterior_predictive", "prior", "prior_predictive")
_BY_ROW = ("log_likelihood", "posterior_predictive", "prior_predictive")
# ArviZ copies a group several times as it works, so it may take only this share of what is free.
_SHARE_OF_MEMORY = 0.25
_SAMPLE = ("chain", "draw")


@dataclass(frozen=True, eq=False)
class _Response:
    name: str
    # The model with only this likelihood, on the rows that observed something.
    single: Model
    coords: Mapping[str, Array]

    @property
    def observed(self) -> Array:
        return self.single.data[self.single.likelihoods[0].response.name]


def _labels(problem: Problem, dim: str) -> Array:
    """Rows go by their positions in the table, from 1."""
    if dim in problem.design.conditions:
        return np.flatnonzero(problem.columns.meeting(problem.design.conditions[dim])) + 1
    return np.array(problem.model.labels.get(dim) or range(1, problem.model.size(dim) + 1))


def _responses(problem: Problem) -> Iterator[_Response]:
    model = problem.model
    taken, named = set(_SAMPLE), dict[tuple[str, bytes], str]()

    def coords_of(likelihood: Likelihood) -> Iterator[tuple[str, Array]]:
        for place, dim in enumerate(likelihood.response.dims):
            labels = _labels(problem, dim)[slice(None) if place else with_trials(model, likelihood)]
            if (key := (dim, labels.tobytes())) not in named:
                named[key] = netcdf.storable(dim, taken)
            yield named[key], labels

    titles = (
        x.response.name if x.response.dims[1:] else title_of(problem.design, x)
        for x in model.likelihoods
    )
    names = [netcdf.storable(title, taken) for title in titles]
    for name, likelihood in zip(names, model.likelihoods, strict=True):
        yield _Response(name, alone(model, likelihood), dict(coords_of(likelihood)))


class _Groups:
    """Each of GROUPS is a method."""

    def __init__(self, run: RunRecord, name: str, problem: Problem, thin: int) -> None:
        self._run, self._name, self._thin = run, name, thin
        self._model = problem.model
        self._responses = list(_responses(problem))
        _, chains, walkers, steps = run.posterior(name).draws.shape
        self._coords = {"chain": np.arange(chains), "draw": np.arange(0, walkers * steps, thin)}
        self._shape = (chains, len(self._coords["draw"]))
        self._count = chains * self._shape[1]

    def obstacles(self, group: str) -> Iterator[str]:
        model = self._model
        if group in _BY_ROW and not model.likelihoods:
            yield "its model has no likelihood"
        if "prior" in group:
            yield from changed_priors(model, self._run)
        if not group.startswith("prior"):
            if why := mismatch(model, self._run.posterior(self._name), self._run):
                yield f"for {self._name}, {why}"
            return
        yield from (why for parameter in model.parameters for why in undrawable(model, parameter))
        for factor in (x for x in model.factors if x.role == "term" and x.owner in model.slices):
            yield f"the density of {factor.owner} has an added term, which no law draws"
        for response in (x for x in self._responses if group in _BY_ROW and looks_back(x.single)):
            yield f"each {response.name} depends on the observed ones before it"

    def require_memory(self, groups: Sequence[str]) -> None:
        model, width = self._model, sum(x.observed.size for x in self._responses)
        width *= sum(group in _BY_ROW for group in groups)
        if any(group.startswith("prior") for group in groups):
            width += model.dimension + sum(model.size(*item.dims) for item in model.outputs)
        if (needed := 8 * self._count * width) > (limit := _SHARE_OF_MEMORY * free_memory()):
            raise InputError(
                f"{listed(groups)} would take {size_text(needed)} for {self._count:,} draws. The"
                f" limit is {size_text(limit)}, a quarter of the free memory. Ask for fewer"
                f" groups, or for fewer draws with thin={self._thin * int(1 + needed // limit)}."
            )

    def _rng(self, stream: int) -> np.random.Generator:
        """A group's draws do not depend on which others were asked for."""
        return np.random.default_rng([self._run.result["settings"]["seed"], 5, stream])

    @cached_property
    def _fitted(self) -> Values:
        posterior = self._run.posterior(self._name)
        kept = np.arange(posterior.count).reshape(self._shape[0], -1)[:, :: self._thin].ravel()
        return gather(self._model, {name: x[kept] for name, x in posterior.named().items()})

    @cached_property
    def _unfitted(self) -> Values:
        scope = draw_prior(self._model, self._count, self._rng(0))
        return {name: scope[name] for name in self._model.slices}

    def _by_row(self, values: Iterable[Array]) -> xr.Dataset:
        arrays = {}
        for response, x in zip(self._responses, values, strict=True):
            coords = dict(response.coords)
            if x.shape[1] < response.observed.size:  # A row of several values has one density.
                coords.popitem()
            x = x.reshape(*self._shape, *map(len, coords.values()))
            arrays[response.name] = xr.DataArray(x, self._coords | coords, (*_SAMPLE, *coords))
        return xr.Dataset(arrays)

    def observed_data(self) -> xr.Dataset:
        return xr.Dataset(
            {
                x.name: xr.DataArray(x.observed.copy(), dict(x.coords), tuple(x.coords))
                for x in self._responses
            }
        )

    def log_likelihood(self) -> xr.Dataset:
        model = stabilised(normalised(self._model))
        return self._by_row(pointwise(alone(model, x), self._fitted) for x in model.likelihoods)

    def _predictive(self, draws: Values, stream: int) -> xr.Dataset:
        rng = self._rng(stream)
        found = self._by_row(simulated(x.single, draws, rng) for x in self._responses)
        for response in self._responses:
            x = found[response.name]
            is_whole = response.single.likelihoods[0].law.distribution.support.whole
            # ArviZ tells counts by their type.
            if is_whole and np.abs([x.values.min(), x.values.max()]).max() < 2**53:
                found[response.name] = x.astype(int)
        return found

    def posterior_predictive(self) -> xr.Dataset:
        return self._predictive(self._fitted, 1)

    def prior_predictive(self) -> xr.Dataset:
        return self._predictive(self._unfitted, 2)

    def log_prior(self) -> xr.Dataset:
        model, taken = normalised(self._model), set(_SAMPLE)
        found = log_priors(model, self._fitted)
        flat = [p.ref for p in model.parameters if not p.law.arguments]
        found |= {
            x.label: np.zeros(self._count) for x in model.outputs if x.sampled and x.source in flat
        }
        return xr.Dataset(
            {
                netcdf.storable(k, taken): (_SAMPLE, x.reshape(self._shape))
                for k, x in found.items()
            },
            self._coords,
        )

    def prior(self) -> xr.Dataset:
        model, rng = self._model, self._rng(3)
        parts = [
            outputs(Scope(model, part), (count_of(part),), rng)
            for part in in_parts(self._unfitted, model.widest)
        ]
        shape = (self._shape[0], 1, self._shape[1], -1)
        values = {
            variable: np.concatenate([part[variable.name] for part in parts]).reshape(shape)
            for variable in variables_of(model)
        }
        return netcdf.quantities(Posterior.of(values, None, False)).assign_coords(self._coords)


def _refusal(groups: Sequence[str], why: str) -> InputError:
    return InputError(f"This run cannot give {listed(groups)}: {why.removesuffix('.')}.")


def completed(
    run: RunRecord,
    name: str,
    problem: Callable[[], Problem],
    groups: str | Sequence[str],
    thin: int,
) -> xr.DataTree:
    """Return a contender's stored tree, with the observed data and the groups asked for."""
    asked = groups if isinstance(groups, list | tuple | set) else [groups] * (groups is not None)
    wanted = [
        choice(x, (*GROUPS, "posterior", "observed_data", "sample_stats"), "groups") for x in asked
    ]
    wanted = [group for group in GROUPS if group in wanted]
    if isinstance(thin, bool) or not isinstance(thin, int | np.integer) or thin < 1:
        raise InputError(f"thin: expected a whole number from 1, found {thin!r}.")
    tree = run.tree(name)
    if thin > 1:
        kept = slice(None, None, thin)
        tree = xr.DataTree.from_dict(
            {k: x.to_dataset().isel(draw=kept) for k, x in tree.children.items()}
        )
    try:
        maker = _Groups(run, name, problem(), thin)
    except NoModel as error:
        if wanted:
            raise _refusal(wanted, error.why) from None
        if run.result["spec"]:
            warnings.warn(str(_refusal(["observed_data"], error.why)), stacklevel=3)
        return tree
    for group in wanted:
        for why in maker.obstacles(group):
            raise _refusal([group], why)
    if wanted:
        maker.require_memory(wanted)
    if run.result["backends"][name]["parity"]["state"] == "failed" and wanted:
        doubt = f"The density of {name} is not that of the model, from which {listed(wanted)} came."
        warnings.warn(doubt, stacklevel=3)
    with np.errstate(all="ignore"):
        for group in ("observed_data", *wanted):
            tree[group] = getattr(maker, group)()
    return tree
