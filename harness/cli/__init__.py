"""The command line. Only this package imports Hydra."""

import signal
import sys


def main() -> None:
    # A signal waits until there is something to handle it.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    if sys.argv[1:] in (["--help"], ["-h"]):
        from harness.cli.usage import usage

        print(usage(), end="")
        return
    from harness.cli import interruption, reruns
    from harness.system.startup import uncollected

    reruns.note_folders(sys.argv[1:])
    interruption.last_acts.append(reruns.give_up)
    interruption.install()
    with uncollected():
        from harness.cli.app import exit_status

    sys.exit(exit_status())
