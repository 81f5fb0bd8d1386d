"""What a job is made of: its model, its contenders, and the fingerprint of both."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from harness import analysis
from harness.agreement.coverage import Coverage
from harness.errors import InputError, listed
from harness.fitting import by_hand, stored
from harness.fitting.by_hand import ByHand
from harness.fitting.capacity import require_memory
from harness.fitting.contender import Contender, Live
from harness.fitting.entrants import sitting_out
from harness.fitting.generated import Generated
from harness.fitting.offer import read_json
from harness.optimize.stable import for_sampling
from harness.optimize.tuning import Tuning, prepare
from harness.settings import Settings
from harness.spec.build import build
from harness.spec.columns import Columns
from harness.spec.reading import read_table
from harness.spec.schema import check_keys, read_spec
from harness.spec.vocabulary import Vocabulary
from harness.system.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

LIBRARIES = ("ppl-harness", "numpy", "scipy")
_version = cache(version)


@cache
def _own_source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))


class Preparation:
    """Everything that can be wrong with the input is found here, before any backend starts."""

    def __init__(
        self,
        config: Mapping[str, Any],
        origin: str,
        settings: Settings,
        progress: Progress,
        frame: pd.DataFrame | None = None,
    ) -> None:
        self.config, self.settings, self.progress = config, settings, progress
        has_spec = config.get("name") != "none" or any(
            config.get(key) for key in ("formula", "parameters")
        )
        self.problem = build(config, origin, frame) if has_spec else None
        self.plain = for_sampling(self.problem.model) if self.problem else None
        self.requests = analysis.read_requests(self.problem) if self.problem else None
        self.sat_out = sitting_out(self.plain, settings) if self.plain else {}
        able = {name: x for name, x in settings.backend.items() if name not in self.sat_out}
        self.settings = settings = replace(settings, backend=able)
        require_memory(self.plain, settings)
        if settings.loo and not (self.plain and self.plain.likelihoods and settings.backend):
            raise InputError("loo=true needs a model with a likelihood, and a backend to fit it.")
        self.tuning: Tuning | None = None
        self.contenders: list[Contender] = []
        self.coverage = Coverage()
        if self.problem and self.plain and self.requests:
            rng = np.random.default_rng(settings.seed)
            with threadpool_limits(1):
                self.tuning = prepare(self.plain, rng, settings.sampler.name == "tuned")
                analysis.rehearse(self.problem, self.requests, self.tuning)
            self.contenders += [
                Generated(name, self.plain, self.tuning, settings, progress)
                for name in settings.backend
            ]
        for name, entry in settings.contenders.items():
            self.contenders += self._entered(name, entry, origin, frame)
        names = [contender.name for contender in self.contenders]
        if len({name.casefold() for name in names}) < len(names):
            raise InputError(
                f"contenders: each needs a name of its own, but they are {listed(names, 20)}."
            )
        if len(names) < (least := settings.check.min_contenders):
            raise InputError(
                f"check.min_contenders is {least}, but there {'is' if len(names) == 1 else 'are'} "
                f"{len(names)}. Name more under `backend` or `contenders`."
                + "".join(f" {why}" for why in self.sat_out.values())
            )

    def _entered(
        self, name: str, given: Any, origin: str, frame: pd.DataFrame | None
    ) -> list[Contender]:
        place = f"contenders.{name}"
        entry = check_keys(
            {"path": given} if isinstance(given, str | Path) else given, by_hand.KEYS, place
        )
        if not name.isidentifier() or not name.isascii() or "path" not in entry:
            raise InputError(f"{place}: expected a name of letters, digits and _, with a `path`.")
        if (path := Path(entry["path"]).expanduser()).is_dir():
            return stored.contenders(name, entry, path, self.settings)
        offer = self._offer(origin, frame)
        return [ByHand(name, entry, self.settings, self.progress, offer, self.plain, self.tuning)]

    def _offer(self, origin: str, frame: pd.DataFrame | None) -> Mapping[str, Any] | Columns:
        """Return the data that a program written by hand can ask for."""
        if self.problem:
            return self.problem.columns
        if str(location := self.config.get("data")).lower().endswith(".json"):
            return read_json(Path(str(location)).expanduser())
        spec = read_spec({**self.config, "parameters": {"any": "flat()"}}, origin)
        table = read_table(spec, frame)
        return Columns(Vocabulary.of(spec), table, np.ones(len(table), dtype=bool))

    @property
    def live(self) -> list[Live]:
        return [contender for contender in self.contenders if isinstance(contender, Live)]

    def versions(self) -> dict[str, str]:
        own = [name for contender in self.live for name in contender.backend.libraries]
        return {name: _version(name) for name in (*LIBRARIES, *own)}

    def fingerprint(self) -> str:
        """Digest all that decides the result: spec, data, programs, settings, seed and versions."""
        settings = asdict(self.settings) | {"cores": None, "time_limit": None}
        installed = [c.backend.fingerprint(c.program.options) for c in self.live]
        digest = hashlib.sha256(
            repr([self.config, settings, self.versions(), installed]).encode() + _own_source()
        )
        arrays = [item.value for item in self.plain.inputs.values()] if self.plain else []
        digest.update(repr(self.plain and self.plain.labels).encode())
        for contender in self.contenders:
            if isinstance(contender, ByHand):
                program, files = contender.program, sorted(contender.sources.checksums.items())
                digest.update(repr([program.source, files, list(program.inputs)]).encode())
                arrays += map(np.asarray, program.inputs.values())
            elif contender.posterior and not isinstance(contender, Live):
                arrays.append(contender.posterior.draws)
        for array in arrays:
            digest.update(repr(array.shape).encode() + array.tobytes())
        return digest.hexdigest()
