"""A stored run's model, built again from its files, with one contender's draws."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import yaml

from harness.agreement.posterior import Posterior
from harness.analysis.draws import gather, thinned
from harness.arrays import Values
from harness.errors import InputError, listed
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Expr
from harness.model.recovery import is_whole
from harness.model.tree import Model
from harness.records.run import RunRecord
from harness.spec import design_file
from harness.spec.arguments import State
from harness.spec.build import Problem, build
from harness.spec.design import Design
from harness.spec.groups import CORRELATION_PRIOR
from harness.spec.syntax import slug

_SPEC, _TABLE = "model/spec.yaml", "used_columns.parquet"


class NoModel(InputError):
    """A run has no model that its draws belong to."""

    def __init__(self, why: str) -> None:
        super().__init__(why)
        self.why = why

    def __str__(self) -> str:
        return f"This run cannot predict: {self.why}"


def _at_origin(config: dict[str, Any], run: RunRecord) -> dict[str, Any]:
    """Return the config with correlated effects that hold at 0, as some runs of format 1 have.

    Stating the prior of their correlation does that. No prediction reads that prior.
    """
    dims = {item["dim"] for item in run.quantities if item["dim"]}
    names = {item["name"] for item in run.quantities}
    if "formula" not in config or any(name.endswith("_at_mean") for name in names):
        return config
    keys = [f"cor_{slug(dim)}" for dim in dims]
    stated = config.get("parameters") or {}
    own = [key for key in keys if any(name.startswith(f"{key}_") for name in names - {*stated})]
    return config | {"parameters": dict.fromkeys(own, CORRELATION_PRIOR) | stated}


def _moments(problem: Problem) -> dict[str, State]:
    return {key: x for key, x in problem.design.vocabulary.learnt.items() if "sd" in x}


def _with_fitted_moments(problem: Problem, frame: pd.DataFrame, run: RunRecord) -> Problem:
    """Take means and sds over the kept rows alone, as 0.1.0 did. Its runs have no design."""
    kept, config, origin = problem.columns.kept, problem.spec.config, problem.spec.origin
    if kept.all() or not _moments(problem):
        return problem
    # Only 0.1.0 lists no columns. A later run with no design may have counted either set of rows.
    if "columns" in (run.result["data"] or {}):
        raise NoModel("it does not record which rows its means and sds were of. Fit it again.")
    return build(config, origin, frame, _moments(build(config, origin, frame[kept])))


def _with_design(problem: Problem, stored: Design) -> Problem:
    """Give the model the design that it was fitted with, once that yields the same inputs."""
    if stored.entries.keys() != problem.design.entries.keys():
        return problem
    columns = stored.read(problem.columns.table.source)
    columns.kept = problem.columns.kept
    for name, values in stored.data(columns).values.items():
        own = problem.model.data[name]
        if values.shape != own.shape or not np.allclose(values, own, rtol=1e-8, atol=1e-10):
            raise NoModel(f"its files no longer give the input {name!r} that was fitted.")
    return replace(problem, design=stored)


def rebuilt(run: RunRecord) -> Problem:
    if _SPEC not in run.files:
        raise NoModel("it has only programs written by hand, and no model of the harness's own.")
    try:
        config = yaml.safe_load(run.files[_SPEC])
        frame = pd.read_parquet(io.BytesIO(run.files[_TABLE])) if _TABLE in run.files else None
        content = run.files.get(design_file.PATH)
        design = design_file.loads(content) if content else None
        # Any summary rows were dropped before the table was stored.
        config = (config if design else _at_origin(config, run)) | {"totals": "keep"}
    except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
        raise NoModel(f"its model's files are damaged: {error}") from error
    try:
        problem = build(
            config, "the run's model", frame, design.vocabulary.learnt if design else {}
        )
        if frame is not None and not design:
            problem = _with_fitted_moments(problem, frame, run)
    except NoModel:
        raise
    except InputError as error:
        raise NoModel(f"this release does not accept its model. {error}") from None
    fitted, rows = run.result["data"], problem.data_record["rows"]
    if fitted and frame is not None and rows != fitted["rows"]:
        raise NoModel(f"it was fitted to {fitted['rows']:,} rows, and this release keeps {rows:,}.")
    return _with_design(problem, design) if design else problem


def changed_priors(model: Model, run: RunRecord) -> Iterator[str]:
    """Name each prior that is not the fitted one, as when a default has changed since."""
    now = {item.name: item.description for item in model.outputs}
    for item in (item for item in run.quantities if item["sampled"]):
        if (own := now.get(item["name"], "none")) != item["definition"]:
            yield (
                f"{item['label']} was fitted with the prior {item['definition']}, and this release"
                f" gives it {own}. Fit it again"
            )


def mismatch(model: Model, posterior: Posterior, run: RunRecord) -> str | None:
    """Say how some draws differ from those of a model, if they do."""
    fitted = {item["name"] for item in run.quantities if item["sampled"]}
    if lost := sorted(fitted - {item.name for item in model.outputs}):
        return f"this release builds its model without {listed(lost)}"
    draws = gather(model, thinned(posterior.named(), 5))
    if not is_whole(model, draws):
        return f"the draws lack {listed([p.name for p in model.parameters if p.name not in draws])}"
    variables, scope = {item.name: item for item in posterior.variables}, Scope(model, draws)
    for item in (item for item in model.outputs if item.sampled and item.name in variables):
        own = variables[item.name]
        is_relabelled = len(item.dims) == 1 and own.coordinates != model.labels[item.dims[0]]
        if own.label != item.label or is_relabelled:
            return f"this release gives {item.name} other levels"
        if isinstance(item.source, Expr) and item.element is None:
            with np.errstate(all="ignore"):
                again = evaluate(item.source, scope)
            if not np.allclose(again, draws[f"output {item.name}"], 1e-5, 1e-8, equal_nan=True):
                return f"its {item.name} does not follow from the parameters as the model says"
    return None


@dataclass(frozen=True, eq=False)
class Fit:
    problem: Problem
    backend: str
    posterior: Posterior
    # 3 or 4 if the run's draws cannot be trusted, with the reason.
    exit_status: int
    doubt: str | None

    @classmethod
    def of(cls, run: RunRecord, problem: Problem, backend: str | None) -> Fit:
        """By default, take the first converged contender that is not the odd one out."""
        if not problem.model.likelihoods:
            raise NoModel("its model has no likelihood, so there is no response.")
        ranked = sorted(
            run.fitted, key=lambda x: (x not in run.converged, x == run.result["odd_one_out"])
        )
        reasons = []
        for name in [backend] if backend else ranked:
            posterior = run.posterior(name)
            if reason := mismatch(problem.model, posterior, run):
                reasons.append(f"for {name}, {reason}. Fit it again.")
            elif run.verdict == "disagree":
                return cls(problem, name, posterior, 3, "The run's contenders disagree.")
            elif name not in run.converged:
                return cls(problem, name, posterior, 4, f"The fit by {name} did not converge.")
            else:
                return cls(problem, name, posterior, 0, None)
        raise NoModel(reasons[0] if reasons else "it has no draws.")

    @property
    def notes(self) -> list[str]:
        """What goes with every result: any doubt, and what the model says of its data."""
        return [*filter(None, [self.doubt, str(self.problem.spec.config.get("note", "")).strip()])]

    def draws(self, most: int) -> Values:
        """Return at most this many draws, evenly spaced."""
        return gather(self.problem.model, thinned(self.posterior.named(), most))
