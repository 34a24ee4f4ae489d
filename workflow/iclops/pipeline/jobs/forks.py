"""Fork local jobs from a process that has imported the large libraries, once for the whole run.

That process imports no step, so each job still checks and loads its own code. A job that finds no
such process runs by itself, with the same results.
"""

import gc
import json
import os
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

SERVE = "--serve"
SOCKET_VARIABLE = "ICLOPS_FORK_SOCKET"
WORTHWHILE_JOBS = 20

# Importing these opens no GPU and, on one thread, no thread pool. A fork would survive neither.
_LIBRARIES = ("pydantic.main", "pyarrow.parquet", "torch", "seaborn", "sklearn.svm")
_ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")}


@contextmanager
def forking_server(launcher: list[str]) -> Iterator[None]:
    """Serve the jobs that this process starts meanwhile."""
    from subprocess import DEVNULL, PIPE, Popen  # not at the top, which every job reads
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="iclops-") as folder:  # only its owner can reach the socket
        os.environ[SOCKET_VARIABLE] = f"{folder}/socket"
        command, variables = [*launcher, SERVE], os.environ | _ONE_THREAD
        with Popen(command, env=variables, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL):
            yield
        del os.environ[SOCKET_VARIABLE]


def run_in_fork(address: str) -> int | None:
    """The job's exit status, or None if it must run by itself."""
    path = os.environ.pop(SOCKET_VARIABLE, None)
    # A library sizes its thread pool on import.
    if path is None or os.environ.get("OMP_NUM_THREADS") != "1":
        return None
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(path)
        except OSError:
            return None
        socket.send_fds(connection, [b"\0"], [1, 2])
        request = [address, os.getcwd(), dict(os.environ), time.process_time()]  # noqa: PTH109
        connection.sendall(f"{json.dumps(request)}\n".encode())
        return ord(connection.recv(1) or b"\1")  # a killed fork says nothing


def serve() -> None:
    """Fork jobs until standard input closes, as it does however the run ends."""
    path = Path(os.environ[SOCKET_VARIABLE])

    def run_has_ended() -> bool:
        return bool(select([sys.stdin], [], [], 0)[0])

    for name in _LIBRARIES:
        if not run_has_ended():
            import_module(name)
    gc.freeze()  # or each fork would copy these objects as it scanned them
    with _Server(str(path), _Job) as server:
        while not run_has_ended():
            server.handle_request()
            server.collect_children()
    # A killed run cannot remove its folder.
    path.unlink()
    with suppress(OSError):
        path.parent.rmdir()


class _Server(ForkingMixIn, UnixStreamServer):
    max_children = request_queue_size = 4096  # Snakemake sets the real limit
    timeout = 0.1


class _Job(StreamRequestHandler):
    """One job, which runs in the fork."""

    def handle(self) -> None:
        self.server.socket.close()  # type: ignore[attr-defined]
        for number, output in enumerate(socket.recv_fds(self.connection, 1, 2)[1], start=1):
            os.dup2(output, number)
        address, folder, variables, spent = json.loads(self.rfile.readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(variables)
        Thread(target=self._end_with_caller, daemon=True).start()

        from iclops.pipeline.jobs.runner import main

        self.wfile.write(bytes([main(address, spent)]))

    def _end_with_caller(self) -> None:
        self.connection.recv(1)
        os._exit(1)
