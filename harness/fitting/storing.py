"""Runs a job whose results go to a folder."""

from collections.abc import Mapping

from harness.fitting.capacity import require_disk
from harness.fitting.job import Job
from harness.fitting.record import files_of
from harness.folders.output import Files, Output
from harness.store import saving
from harness.store.run import Run


def fit_into(
    output: Output, job: Job, extras: Mapping[str, Files], shared_cores: bool | None = None
) -> Run:
    """Fit only if the results can be stored. `extras` go beside them."""
    draws = [f"{contender.name}.nc" for contender in job.contenders]
    output.check(
        {
            **dict.fromkeys([*saving.ALWAYS, *draws]),
            **(files_of(job) if any(output.folder.iterdir()) else {}),
            **{name: content for group in extras.values() for name, content in group.items()},
        }
    )
    require_disk(job.plain, job.settings, output.folder)
    run = job.run()
    if shared_cores is not None:
        run.result["shared_cores"] = shared_cores
    job.progress.step("Writing the results")
    saving.save_fresh(run, output, extras)
    return run
