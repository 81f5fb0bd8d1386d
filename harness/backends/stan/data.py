"""A program's data as JSON, which both engines read."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from harness.backends.protocol import Program
from harness.errors import BackendError
from harness.optimize.bend import Bend
from harness.optimize.gaussian import Gaussian


def to_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, default=lambda array: array.tolist())


def _bend(bend: Bend | None) -> dict[str, Any]:
    """Without a bend, all of its arrays are empty."""
    bend = bend or Bend(*[np.empty(0, int)] * len(Bend._fields))
    from_one = {"inner": bend.inner + 1, "followed": bend.followed + 1}
    arrays = bend._asdict() | from_one | {"places": bend.places.ravel() + 1}
    sizes = {"B": "origin", "F": "inner", "T": "followed", "M": "offsets", "E": "entries"}
    counts = {size: len(arrays[name]) for size, name in (sizes | {"P": "places"}).items()}
    return {f"{name}_": x for name, x in (counts | arrays).items()}


def _whitening(gaussian: Gaussian) -> dict[str, Any]:
    weights, positions = gaussian.gathers()
    return {
        "D_": len(gaussian.mean),
        "S_": len(gaussian.shared),
        "K_": len(weights),
        "mean_": gaussian.mean,
        "shared_": gaussian.shared + 1,
        "loading_": gaussian.loading,
        "weights_": weights,
        "positions_": positions + 1,
        **_bend(gaussian.bend),
    }


class Data:
    def __init__(self, program: Program, declared: Collection[str], may_branch: bool) -> None:
        if missing := set(declared) - program.inputs.keys():
            raise BackendError(
                f"the program needs {', '.join(sorted(missing))}, which the data lacks. Supply it "
                f"under the contender's `data`, from: {', '.join(program.inputs)}."
            )
        self._engine = {"may_branch_": int(may_branch)}
        # Large inputs are slow to turn into text, so that is done only once.
        self._inputs = to_json({name: program.inputs[name] for name in declared})

    def text(self, gaussian: Gaussian | None = None) -> str:
        parts = [self._inputs, to_json(_whitening(gaussian) | self._engine if gaussian else {})]
        return "{" + ",".join(filter(None, (part[1:-1] for part in parts))) + "}"
