"""The run that users hold."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from harness.folders.attempt import output_for
from harness.records.run import RunRecord
from harness.system.cores import available_cores

if TYPE_CHECKING:
    import xarray as xr

    from harness.prediction.fit import Fit
    from harness.prediction.rows import DataLike
    from harness.spec.build import Problem


class Run(RunRecord):
    """A run's record, with what can be done with it by the stages that read records."""

    def save(self, folder: str | Path) -> None:
        """Store the run. It replaces only an earlier run's files, and only unedited ones."""
        from harness.store.saving import save

        with output_for(folder, self.inputs) as output:
            save(self, output)

    def _repr_html_(self) -> str:
        from harness.report.page import in_notebook

        return in_notebook(self)

    @cached_property
    def _problem(self) -> Problem:
        from harness.prediction.fit import rebuilt

        return rebuilt(self)

    def __getstate__(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if key != "_problem"}

    def draws(
        self, name: str | None = None, groups: str | Sequence[str] = (), *, thin: int = 1
    ) -> xr.DataTree:
        """Return a contender's draws for ArviZ; by default, the first one's.

        `groups` adds any of "log_likelihood", "log_prior", "posterior_predictive", "prior" and
        "prior_predictive", which are worked out now. `thin=10` keeps one draw in ten.
        """
        from harness.prediction.for_arviz import completed

        name = name or next(iter(self.fitted), "any backend")
        return completed(self, name, lambda: self._problem, groups, thin)

    def _fit(self, backend: str | None) -> Fit:
        from harness.prediction.fit import Fit

        fit = Fit.of(self, self._problem, backend)
        if fit.doubt:
            warnings.warn(f"{fit.doubt} What follows from it may be wrong.", stacklevel=3)
        return fit

    def predict(
        self, data: DataLike = None, *, backend: str | None = None, **settings: Any
    ) -> pd.DataFrame:
        """Return the expected response and a new observation for each row, with 95% intervals.

        `data` is a DataFrame or a path; by default, the table that was fitted. The settings are
        `groups` ("fitted", "new" or "none"), `response`, `draws`, `seed`, `sheet` and `decimal`.
        The result's `attrs` say whose draws were used, and how many.
        """
        from harness.prediction import predicting, rows

        request, fit = rows.Request.of(settings), self._fit(backend)
        source = rows.source_of(fit.problem, data, request.sheet)
        table = predicting.summarised(fit, source, request, available_cores())
        return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table

    def predict_draws(
        self, data: DataLike = None, *, backend: str | None = None, **settings: Any
    ) -> xr.Dataset:
        """Return the draws of each row's `expected` and `predictive` response. See `predict`."""
        from harness.prediction import predicting, rows

        request, fit = rows.Request.of(settings), self._fit(backend)
        return predicting.drawn(fit, rows.source_of(fit.problem, data, request.sheet), request)

    def effects(
        self,
        effects: str | Sequence[str] | None = None,
        *,
        predictions: Mapping[str, Any] | None = None,
        contrasts: Mapping[str, Any] | None = None,
        curves: Mapping[str, str] | None = None,
        average: str = "both",
        backend: str | None = None,
    ) -> pd.DataFrame:
        """Return what `analysis` can ask for: at the "means", over the "rows", or both."""
        from harness.prediction.effects import table

        asked = {"effects": effects, "predictions": predictions}
        asked |= {"contrasts": contrasts, "curves": curves}
        return table(self._fit(backend), asked, average, "Run.effects")


def load(folder: str | Path) -> Run:
    """Open a stored run. Draws are read when first asked for."""
    return Run.read(folder)
