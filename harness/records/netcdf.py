"""Converts draws to and from an ArviZ DataTree."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from harness.agreement.posterior import Posterior, Variable
from harness.errors import InputError
from harness.formats.result import ContenderEntry
from harness.model.names import unused

# The group of the parameters that are sampled but not reported.
HIDDEN = "hidden_parameters"


def storable(name: str, taken: set[str]) -> str:
    safe = name.replace("/", "_over_")
    taken.add(safe := unused(safe, taken))
    return safe


def quantities(posterior: Posterior) -> xr.Dataset:
    """An ensemble's draws go walker by walker, so that ArviZ sees their autocorrelation."""
    _, chains, walkers, steps = posterior.draws.shape
    coords: dict[str, Any] = {"chain": np.arange(chains), "draw": np.arange(walkers * steps)}
    taken = set(coords)
    keys = [storable(v.name if "/" in v.label else v.label, taken) for v in posterior.variables]
    dims: dict[tuple[str, bool], str] = {}
    variables = {}
    for key, (variable, rows) in zip(keys, posterior.rows.items(), strict=True):
        values = np.moveaxis(posterior.draws[rows].reshape(-1, chains, walkers * steps), 0, -1)
        attrs = {"name": variable.name, "label": variable.label, "sampled": int(variable.sampled)}
        own: list[str] = []
        for dim, labels in (
            (variable.dim, variable.coordinates),
            (variable.across, variable.columns),
        ):
            # xarray needs two names for the sides of a square matrix.
            if dim and (side := (dim, bool(own) and dim == variable.dim)) not in dims:
                dims[side] = storable(f"{dim}_column" if side[1] else dim, taken)
                coords[dims[side]] = list(labels)
            own += [dims[side]] if dim else []
        shape = (*values.shape[:2], *(len(coords[dim]) for dim in own))
        variables[key] = (("chain", "draw", *own), values.reshape(shape), attrs)
    return xr.Dataset(variables, coords)


def to_tree(posterior: Posterior, record: ContenderEntry, notes: list[str]) -> xr.DataTree:
    _, chains, walkers, steps = posterior.draws.shape
    reported = quantities(posterior)
    coords = {key: reported[key].to_numpy() for key in ("chain", "draw")}
    taken = set(map(str, reported.variables))
    attrs = {
        key: x
        for key in ("algorithm", "warmup", "thin", "max_depth")
        if (x := record.get(key)) is not None
    }
    attrs |= {"walkers": walkers, "coupled": int(posterior.coupled), "notes": " ".join(notes)}
    groups = {"posterior": reported.assign_attrs(attrs)}
    stats = {} if posterior.diverging is None else {"diverging": posterior.diverging}
    stats |= posterior.stats
    groups["sample_stats"] = xr.Dataset(
        {name: (("chain", "draw"), x.reshape(chains, -1)) for name, x in stats.items()},
        coords,
    )
    if posterior.hidden:
        groups[HIDDEN] = xr.Dataset(
            {
                (key := storable(name, taken)): (
                    ("chain", "draw", storable(f"{key}_element", taken)),
                    x.reshape(chains, walkers * steps, -1),
                    {"name": name},
                )
                for name, x in posterior.hidden.items()
            },
            coords,
        )
    return xr.DataTree.from_dict(groups)


def read(path: Path) -> Posterior:
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            group, values = tree["posterior"].to_dataset(), {}
            shape = (group.sizes["chain"], int(group.attrs["walkers"]), -1)
            for x in group.data_vars.values():
                sides = [(str(d), tuple(map(str, group[d].to_numpy()))) for d in x.dims[2:]]
                first, second = [*sides, (None, ()), (None, ())][:2]
                variable = Variable(
                    x.attrs["name"], x.attrs["label"], bool(x.attrs["sampled"]), *first, *second
                )
                values[variable] = x.to_numpy().reshape(*shape, len(variable.labels))
            stored = tree["sample_stats"].data_vars if "sample_stats" in tree.children else {}
            stats = {str(name): x.to_numpy().reshape(shape) for name, x in stored.items()}
            diverging = stats.pop("diverging", None)
            kept = tree[HIDDEN].data_vars.values() if HIDDEN in tree.children else ()
            hidden = {x.attrs["name"]: x.to_numpy().reshape(*shape, x.shape[-1]) for x in kept}
            return Posterior.of(
                values, diverging, bool(group.attrs["coupled"]), hidden=hidden, stats=stats
            )
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
