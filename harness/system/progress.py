"""How a run tells its caller what it is doing."""

import sys


class Progress:
    """Quiet about steps. A notice, such as that of a 1 GB download, is always shown."""

    def step(self, text: str) -> None:
        pass

    def notice(self, text: str) -> None:
        print(text, file=sys.stderr)
