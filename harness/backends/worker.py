"""The process in which one backend runs. It answers pickled requests on its standard streams."""

import os
import pickle
import queue
import shutil
import signal
import sys
import threading
import time
import traceback
from importlib import import_module
from typing import IO, Any

from harness import backends
from harness.errors import explain
from harness.system.startup import uncollected


def _listen(stream: IO[bytes], requests: queue.Queue[bytes]) -> None:
    while size := int.from_bytes(stream.read(8)):
        requests.put(stream.read(size))
    # The harness is gone, however it ended. Take any compiler or sampler down too.
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def serve(backend: str, kind: str) -> None:
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()

    def send(kind: str, content: Any, seconds: float = 0.0) -> None:
        pickle.dump((kind, content, seconds), outgoing, pickle.HIGHEST_PROTOCOL)
        outgoing.flush()

    def notify(message: str) -> None:
        send("notice", message)

    runners: dict[str, Any] = {}
    with uncollected():
        module = import_module(f"{backends.get(backend).package}.{kind}")
    while True:
        name, method, arguments = pickle.loads(requests.get())
        started = time.perf_counter()
        try:
            if method == "load":
                runners[name] = module.RUNNER(*arguments, notify)
                result = runners[name].compiled, runners[name].versions
            else:
                result = getattr(runners[name], method)(*arguments)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            send("error", explain(error))
        else:
            send("result", result, time.perf_counter() - started)


if __name__ == "__main__":
    serve(*sys.argv[1:])
