"""Starts the backends' workers, keeps them warm between fits, and ends them."""

import atexit
import contextlib
import itertools
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import backends
from harness.errors import BackendError
from harness.system.paths import cache_root

TOO_SLOW = "it ran past its time limit. Raise `time_limit` (in seconds) to let it go on."


def _environment(backend: str, scratch: str) -> dict[str, str]:
    # Chains use the cores, so a library's own threads would only fight them.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    package = str(Path(__file__).parents[2])
    return {
        **os.environ,
        **threads,
        # Otherwise glibc hands each large temporary back to the system, and faults it in again.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
        "TMPDIR": scratch,
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), package])),
        **backends.get(backend).environment(),
    }


class Worker:
    def __init__(self, backend: str, kind: str = "runner") -> None:
        self.backend = backend
        # A sampler's command line may take a path with a comma for a list of files.
        parent = "/tmp" if "," in tempfile.gettempdir() else None
        self._scratch = tempfile.mkdtemp(prefix="ppl-harness-", dir=parent)
        self._log = Path(self._scratch) / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "harness.backends.worker", backend, kind],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=_environment(backend, self._scratch),
                start_new_session=True,
            )
        self._lock = threading.Lock()
        self._timed_out = False
        threading.Thread(target=self._outlive, daemon=True).start()

    def _outlive(self) -> None:
        # A dead worker's children would hold its pipes open, and a request would wait for ever.
        self.process.wait()
        self._kill_group()

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def request(
        self,
        name: str,
        method: str,
        *arguments: Any,
        notify: Callable[[str], None],
        limit: float | None,
    ) -> tuple[Any, float]:
        """Call a method of a runner. Return its result, and the seconds that it took there."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        message = pickle.dumps((name, method, arguments), pickle.HIGHEST_PROTOCOL)
        timer = threading.Timer(
            min(limit or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), self._expire
        )
        timer.daemon = True
        with self._lock:
            timer.start()
            try:
                self.process.stdin.write(len(message).to_bytes(8) + message)
                self.process.stdin.flush()
                while (reply := pickle.load(self.process.stdout))[0] == "notice":
                    notify(reply[1])
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                raise BackendError(self._last_words()) from None
            finally:
                timer.cancel()
        kind, content, seconds = reply
        if kind == "error":
            raise BackendError(content)
        return content, seconds

    def _expire(self) -> None:
        self._timed_out = True
        self.stop()

    def _last_words(self) -> str:
        lines: list[str] = []
        with contextlib.suppress(OSError):
            lines = self._log.read_text(errors="replace").strip().splitlines()[-1:]
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self.stop()
        if self._timed_out:
            return TOO_SLOW
        if (status := self.process.returncode) < 0:
            return (
                f"its process was killed by {signal.Signals(-status).name}, perhaps for lack of"
                " memory."
            )
        return f"its process ended with status {status}. {''.join(lines)}"

    def peak_megabytes(self) -> float | None:
        """Return the most memory that the worker has held, where the system tells."""
        with contextlib.suppress(OSError, IndexError):
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            return int(status.split("VmHWM:")[1].split()[0]) / 1024
        return None

    def stop(self) -> None:
        if self.process.returncode is None:
            self._kill_group()
        self.process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)


_workers: dict[tuple[str, Path | int, int], Worker] = {}
_numbers = itertools.count()


def worker(backend: str) -> Worker:
    key = (backend, cache_root(), os.getpid())
    if key in _workers and _workers[key].process.poll() is not None:
        _workers.pop(key).stop()
    if key not in _workers:
        _workers[key] = Worker(backend)
    return _workers[key]


def private_worker(backend: str) -> Worker:
    """Start a worker for one program written by hand, which may change anything in its process."""
    return _workers.setdefault((backend, next(_numbers), os.getpid()), Worker(backend, "port"))


def dismiss(unwanted: Worker) -> None:
    for key in [key for key, item in _workers.items() if item is unwanted]:
        _workers.pop(key).stop()


@atexit.register
def stop_all() -> None:
    for key in [key for key in _workers if key[2] == os.getpid()]:
        _workers.pop(key).stop()
