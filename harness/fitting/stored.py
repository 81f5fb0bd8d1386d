"""Contenders whose draws come from a stored run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.agreement.parity import Parity
from harness.agreement.posterior import Posterior, Variable
from harness.agreement.relations import Dependence
from harness.errors import InputError
from harness.fitting.contender import Contender, read_names
from harness.settings import Settings
from harness.spec.schema import choice
from harness.store.run import Run, load


def dependence_of(run: Run, name: str) -> Dependence | None:
    content = run.files.get(run.result["backends"][name].get("dependence") or "")
    return Dependence.from_bytes(content) if content else None


def _renamed(posterior: Posterior, names: Mapping[str, str | list[str]], place: str) -> Posterior:
    known = [text for v in posterior.variables for text in (v.name, v.label)]
    for name in names:
        choice(name, known, place)
    variables = []
    for variable in posterior.variables:
        target = names.get(variable.name) or names.get(variable.label)
        if target is None:
            variables.append(variable)
        elif isinstance(target, str):
            variables.append(replace(variable, name=target, label=target))
        elif len(target) == len(variable.labels):
            variables += [Variable(own, own, variable.sampled) for own in target]
        else:
            raise InputError(
                f"{place}.{variable.name} lists {len(target)} names for"
                f" {len(variable.labels)} values."
            )
    label, count = Counter(v.label for v in variables).most_common(1)[0]
    if names and count > 1:
        raise InputError(f"{place}: the run has a {label!r} already. Rename that one too.")
    return replace(posterior, variables=tuple(variables))


def contenders(
    name: str, entry: Mapping[str, Any], folder: Path, settings: Settings
) -> list[Contender]:
    run, place = load(folder), f"contenders.{name}"
    wanted = [entry["backend"]] if "backend" in entry else run.fitted
    if not wanted:
        raise InputError(f"{place}: the run in {folder} has no draws.")
    names, result = read_names(entry, place), []
    for backend in wanted:
        posterior = _renamed(run.posterior(backend), names, f"{place}.names")
        own = name if len(wanted) == 1 else f"{name}_{backend}"
        contender, was = Contender(own, settings, posterior), run.result["backends"][backend]
        contender.dependence = dependence_of(run, backend)
        # Its draws alone may not show what was wrong with it, such as a mode that it missed.
        contender.blind_spot = " ".join(was["problems"]) or None
        if was["parity"]["state"] == "failed":
            contender.parity = Parity(**was["parity"])
        result.append(contender)
    return result
