"""Fork local jobs from a server that has imported their code, once for the whole run.

The server imports only files that are as they were planned, and never a user's own. A job that
finds no server runs by itself, with the same results.
"""

import gc
import json
import os
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from select import select
from socketserver import ForkingMixIn, StreamRequestHandler, UnixStreamServer
from threading import Thread
from typing import Any

from iclops.core.bundle import LAUNCHER, SOCKET_VARIABLE

SERVE = "--serve"

_WORTHWHILE_JOBS = 3
_NEEDED = "needed.json"
_MOST_JOBS = 4096  # Snakemake sets the real limit
# On one thread the libraries start no thread pool, which a fork would not survive.
_ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")}


def suits(jobs: int) -> bool:
    """On macOS, a process that has loaded the system's frameworks crashes if it forks."""
    return sys.platform == "linux" and jobs >= _WORTHWHILE_JOBS


@contextmanager
def forking_server(needed: dict[str, Any]) -> Iterator[None]:
    """Serve the jobs that this process starts meanwhile. See `_import_ahead` for `needed`."""
    from subprocess import DEVNULL, PIPE, Popen  # not at the top, which every job reads
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="iclops-") as folder:  # only its owner can reach the socket
        path = f"{folder}/socket"
        Path(folder, _NEEDED).write_text(json.dumps(needed))
        # The socket listens from the start, so the first jobs wait for the server.
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            listener.listen(_MOST_JOBS)
            os.environ[SOCKET_VARIABLE] = path
            server = Popen(
                [sys.executable, "-P", str(LAUNCHER), SERVE, str(listener.fileno())],
                env=os.environ | _ONE_THREAD,
                pass_fds=[listener.fileno()],
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
            )
        with server:
            yield
        del os.environ[SOCKET_VARIABLE]


def run_in_fork(module: str, address: str) -> int | None:
    """The job's exit status, or None if it must run by itself."""
    path = os.environ.pop(SOCKET_VARIABLE, None)
    # A library sizes its thread pool on import.
    if path is None or os.environ.get("OMP_NUM_THREADS") != "1":
        return None
    with socket.socket(socket.AF_UNIX) as connection:
        request = [module, address, str(Path.cwd()), dict(os.environ), time.process_time()]
        try:
            connection.connect(path)
            socket.send_fds(connection, [b"\0"], [1, 2])
            connection.sendall(f"{json.dumps(request)}\n".encode())
            status = connection.recv(1)
        except OSError:
            return None
        return ord(status or b"\1")  # a killed fork says nothing


def serve(listener: int) -> None:
    """Fork jobs until standard input closes, as it does however the run ends."""
    folder = Path(os.environ[SOCKET_VARIABLE]).parent
    _import_ahead(json.loads((folder / _NEEDED).read_text()))
    gc.freeze()  # or each fork would copy these objects as it scanned them
    with _Server("", _Job, bind_and_activate=False) as server:
        server.socket = socket.socket(fileno=listener)
        while not _run_has_ended():
            server.handle_request()
            server.collect_children()
    shutil.rmtree(folder, ignore_errors=True)  # a killed run cannot remove it


def _run_has_ended() -> bool:
    return bool(select([sys.stdin], [], [], 0)[0])


def _import_ahead(needed: dict[str, Any]) -> None:
    """Import the `modules`, none of which opens a GPU. It fails if their `code` was edited."""
    from iclops.pipeline.cache import libraries
    from iclops.pipeline.jobs import checks, runner  # noqa: F401

    checks.check_code(needed["code"])
    for module in needed["modules"]:
        if not _run_has_ended():
            with suppress(Exception):  # the job that needs the module will report this
                import_module(module)
    if needed["optimises"] and not _run_has_ended():
        import torch

        torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports for two seconds
    checks.check_code(needed["code"])
    for name in needed["versions"]:
        libraries.installed(name)


class _Server(ForkingMixIn, UnixStreamServer):
    max_children = _MOST_JOBS
    timeout = 0.1


class _Job(StreamRequestHandler):
    """One job, which runs in the fork."""

    def handle(self) -> None:
        self.server.socket.close()  # type: ignore[attr-defined]
        for number, output in enumerate(socket.recv_fds(self.connection, 1, 2)[1], start=1):
            os.dup2(output, number)
        module, address, folder, variables, spent = json.loads(self.rfile.readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        Thread(target=self._end_with_caller, daemon=True).start()

        from iclops.pipeline.jobs.runner import main

        self.wfile.write(bytes([main(module, address, spent)]))

    def _end_with_caller(self) -> None:
        self.connection.recv(1)
        os._exit(1)
