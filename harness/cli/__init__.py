"""The command line. Only this package imports Hydra."""

import sys

from harness.startup import uncollected


def main() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        from harness.cli.usage import usage

        print(usage(), end="")
        return
    with uncollected():
        from harness.cli.app import exit_status

    sys.exit(exit_status())
