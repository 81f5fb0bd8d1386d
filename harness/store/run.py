"""The run that users hold."""

from pathlib import Path

from harness.folders.attempt import output_for
from harness.records.run import RunRecord


class Run(RunRecord):
    """A run's record, with what can be done with it by the stages that read records."""

    def save(self, folder: str | Path) -> None:
        """Store the run. It replaces only an earlier run's files, and only unedited ones."""
        from harness.store.saving import save

        with output_for(folder, self.inputs) as output:
            save(self, output)


def load(folder: str | Path) -> Run:
    """Open a stored run. Draws are read when first asked for."""
    return Run.read(folder)
