"""Follow a run through Snakemake's log events, and show its progress in place of its messages."""

import logging
import sys
import time
from collections.abc import Callable
from threading import Event, RLock, Thread
from typing import Any, Self

from snakemake.logging import logger

from iclops.pipeline import locks, store
from iclops.pipeline.run.display import Display, display_for
from iclops.pipeline.run.progress import Progress

_TICK = 0.5
_LOGS = f"{store.STORE}/logs/"


def hush_preamble() -> None:
    """Snakemake has one remark to make between reading the Snakefile and running it."""
    for handler in _screen_handlers():
        handler.addFilter(lambda record: not str(record.msg).startswith("Assuming unrestricted"))


class Watcher(logging.Handler):
    """`begin` is called with the addresses of our jobs, once Snakemake knows which will run."""

    def __init__(self, workflow: Any, begin: Callable[[list[str]], Progress], brief: bool) -> None:
        super().__init__()
        self.workflow, self.begin, self.brief = workflow, begin, brief
        self.started = time.time()
        self.planned: list[str] = []
        self.failed: dict[str, str] = {}
        """For the address of each job that failed in the end, what Snakemake said of it."""
        self.interrupted = False
        self._progress: Progress | None = None
        self._display: Display | None = None
        self._addresses: dict[int, str] = {}
        self._array_refusal = ""
        self._said: set[str] = set()
        self._screen = _screen_handlers() if brief else []
        self._ended = Event()
        self._turn = self.lock = RLock()  # `logging` holds this while it calls `emit`
        self._ticker = Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        for handler in self._screen:
            logger.removeHandler(handler)
        logger.addHandler(self)
        self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._ticker.join()
        if self._display:
            self._display.close()
        logger.removeHandler(self)
        for handler in self._screen:
            logger.addHandler(handler)

    @property
    def log_file(self) -> str | None:
        return next(iter(self.workflow.logger_manager.get_logfile()), None)

    def emit(self, record: logging.LogRecord) -> None:
        details = vars(record)
        event = str(details.get("event", ""))
        if event == "run_info" and not self._progress:
            found = (_address(job.log) for job in self.workflow.dag.needrun_jobs())
            self.planned = [address for address in found if address]
            self._progress = self.begin(self.planned)
            self._display = display_for(self._progress) if self.brief else None
        elif event == "job_info" and self._progress and (address := _address(details["log"])):
            self._addresses[details["jobid"]] = address
            self.failed.pop(address, None)  # a retry
            self._progress.start(address)
        elif event == "job_finished" and self._progress and details["job_id"] in self._addresses:
            self._progress.finish(self._addresses[details["job_id"]])
        elif event == "job_error" and self._progress and details["jobid"] in self._addresses:
            address = self._addresses[details["jobid"]]
            message = str(details.get("rule_msg") or "").strip()
            in_array = message.startswith("Part of failed array")
            self.failed[address] = self._array_refusal if in_array else message
            self._progress.fail(address)
        elif str(record.msg).startswith("Terminating processes on user request"):
            self.interrupted = True
        elif str(record.msg).startswith("SLURM sbatch failed for array"):
            self._array_refusal = record.getMessage()  # the array's jobs are not told the reason
        elif self.brief and not event and record.levelno == logging.WARNING:
            self._say(record.getMessage())

    def _tick(self) -> None:
        while not self._ended.wait(_TICK):
            with self._turn:
                for address in self._progress.running if self._progress else ():
                    if cause := _waiting_for(address):
                        self._say(f"iclops: {store.title_of(address)} is {locks.WAITING}{cause}")
                if self._display:
                    self._display.refresh()

    def _say(self, text: str) -> None:
        """Show a line, once."""
        if text not in self._said:
            self._said.add(text)
            if self._display:
                self._display.say(text)
            else:
                print(text, file=sys.stderr)


def _screen_handlers() -> list[logging.Handler]:
    return [handler for handler in logger.handlers if handler.name == "DefaultStreamHandler"]


def _address(logs: list[str]) -> str | None:
    """One of our jobs is known by the path of its log."""
    if logs and (path := str(logs[0])).startswith(_LOGS):
        return path.removeprefix(_LOGS).removesuffix(".log")
    return None


def _waiting_for(address: str) -> str:
    """A job waits before it computes, so its log is still short."""
    try:
        with store.log_path(address).open(errors="replace") as log:
            last = log.read(2**14).rstrip().rpartition("\n")[2]
    except OSError:
        return ""
    return last.partition(f" {locks.WAITING}")[2]
