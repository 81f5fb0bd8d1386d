"""Ends the command, and all that it started, on Ctrl-C or SIGTERM.

KeyboardInterrupt would not do: it waits for any long call into C, and libraries swallow it or
print it. A thread of our own does the work instead, while the main thread stands still.
"""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable

import psutil

INTERRUPTED = 130
# What to do before the process ends. These run in another thread, and must import nothing.
last_acts: list[Callable[[], object]] = []
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE, _LONGEST = 1.0, 10.0


def install() -> None:
    """This also overrides a SIGINT that is ignored, as it is in a shell's background job."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    for number in _SIGNALS:
        signal.signal(number, _stand_still)
    threading.Thread(target=_watch, args=(readable,), daemon=True).start()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def prepare_for_joblib() -> None:
    """Start the tracker of semaphores that joblib needs, since that unblocks SIGINT."""
    from multiprocessing import resource_tracker

    # It removes what killed jobs leave behind, and need not warn about that.
    filters = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, filters))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stand_still(*_: object) -> None:
    time.sleep(_LONGEST)
    os._exit(INTERRUPTED)


def _watch(readable: int) -> None:
    # Other threads keep SIGINT blocked, and so do their children, which would print tracebacks.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    while os.read(readable, 1)[0] not in _SIGNALS:
        pass
    try:
        _say_so()
        family = _end_launched_jobs()
        for act in reversed(last_acts):
            with contextlib.suppress(Exception):
                act()
        # Workers and trackers tidy up and end once their pipes close.
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        deadline = time.monotonic() + _GRACE
        while (family := _living(family)) and time.monotonic() < deadline:
            time.sleep(0.01)
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
    finally:
        os._exit(INTERRUPTED)


def _say_so() -> None:
    """Print the last words. Other threads are about to see their workers die, and would say so."""
    terminal, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
    # The spinner hides the cursor.
    restore = b"\r\x1b[2K\x1b[?25h" if os.isatty(terminal) else b""
    with contextlib.suppress(OSError):
        os.write(terminal, restore + b"Interrupted.\n")


def _end_launched_jobs() -> list[psutil.Process]:
    """Kill a launcher's processes, and return every descendant. Workers have their own sessions."""
    family: list[psutil.Process] = []
    parents = [psutil.Process()]
    for parent in parents:
        with contextlib.suppress(psutil.Error):
            for child in parent.children():
                with contextlib.suppress(psutil.Error, ProcessLookupError):
                    family.append(child)
                    is_tracker = "resource_tracker" in " ".join(child.cmdline())
                    if os.getsid(child.pid) == os.getsid(0) and not is_tracker:
                        # Stopped first, it can start nothing that would be missed.
                        child.suspend()
                        parents.append(child)
                    else:
                        family += child.children(recursive=True)
    for process in parents[1:]:
        with contextlib.suppress(psutil.Error):
            process.kill()
    return family


def _living(processes: list[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living
