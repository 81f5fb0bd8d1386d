"""The command line. Only this package imports Hydra."""

import sys

from harness.cli import interruption
from harness.startup import uncollected


def main() -> None:
    interruption.install()
    if sys.argv[1:] in (["--help"], ["-h"]):
        from harness.cli.usage import usage

        print(usage(), end="")
        return
    with uncollected():
        from harness.cli import reruns

        reruns.note_folders(sys.argv[1:])
        interruption.last_acts.append(reruns.give_up)
        from harness.cli.app import exit_status

    sys.exit(exit_status())
