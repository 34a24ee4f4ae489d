"""`snakemake --logger iclops`: a run's progress in place of Snakemake's own messages.

It is a bar on a terminal, and a few plain lines elsewhere. A long job's progress is the last line
of its log. Snakemake finds a plugin by the name of its package, and imports it on every start.
"""

import logging
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

_QUIET_SECONDS = 20
_LONG_SECONDS = 120


class Running(NamedTuple):
    title: str
    log: Path

    def __str__(self) -> str:
        with suppress(OSError), self.log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 400))
            if said := re.findall(
                r"^\d\d:\d\d:\d\d ([^\x00-\x1f]*)\n", file.read().decode(errors="ignore"), re.M
            ):
                return f"{self.title}: {said[-1]}"
        return self.title


class LogHandler(LogHandlerBase):
    writes_to_stream = has_filter = True
    writes_to_file = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.total = self.done = self.quarters = 0
        self.last_line = time.monotonic()
        self.running: dict[int, Running] = {}
        self.bars: list[Any] = []
        self.errors: list[str] = []
        """Snakemake's own, which are shown only if no job's log has the cause."""
        self.has_cause = False

    def emit(self, record: logging.LogRecord) -> None:
        details = vars(record)
        event = details.get("event")
        if self.common_settings.dryrun:
            if self.format(record) not in ("", "None") and event != LogEvent.DEBUG_DAG:
                print(self.format(record))
        elif event == LogEvent.RUN_INFO and not self.total:
            self._begin(details["stats"]["total"])
        elif event == LogEvent.JOB_INFO:
            job = dict(details["wildcards"]).get("job", "").rpartition("-")[0]
            title, log = f"{details['rule_name']} {job}".strip(), [*details["log"], ""][0]
            self.running[details["jobid"]] = Running(title, Path(log))
        elif event == LogEvent.JOB_FINISHED:
            self.running.pop(details["job_id"], None)
            self.done += 1
        elif event == LogEvent.JOB_ERROR:
            self._fail(details)
        elif record.levelno >= logging.ERROR and self.total:
            self.errors.append(self.format(record))
        elif record.levelno >= logging.WARNING and event in (None, LogEvent.ERROR):
            self._say(self.format(record))
        if self.total:
            self._refresh()

    def close(self) -> None:
        self.acquire()
        self.running.clear()
        while self.bars:
            self.bars.pop().close()
        self.release()
        if self.errors and not self.has_cause:
            self._say("\n".join(dict.fromkeys(self.errors)))
        self.errors = []
        super().close()

    def _begin(self, total: int) -> None:
        self.total = total
        self._say(f"{total} jobs to run.")
        if sys.stderr.isatty():
            from tqdm import tqdm

            formats = "{percentage:3.0f}% |{bar:30}| {n} of {total} jobs", *["     {desc}"] * 2
            options = {"file": sys.stderr, "leave": False, "dynamic_ncols": True, "total": total}
            self.bars = [tqdm(bar_format=each, **options) for each in formats]
        Thread(target=self._keep_refreshing, daemon=True).start()

    def _keep_refreshing(self) -> None:
        while True:
            time.sleep(1)
            self.acquire()
            if self.running:
                self._refresh()
            self.release()

    def _fail(self, details: dict[str, Any]) -> None:
        """A job that never started, as when Slurm refuses it, leaves an empty log."""
        unknown = Running("a job", Path([*details["log"], ""][0]))
        title, log = self.running.pop(details["jobid"], unknown)
        if log.is_file() and log.stat().st_size:
            self.has_cause = True
        else:
            hint = "\nIf this cluster has no GPU, set `device: cpu`." * ("_gpu" in title)
            self._say(f"{title} did not start. {details.get('rule_msg') or ''}".strip() + hint)

    def _refresh(self) -> None:
        quarters = min(3, 4 * self.done // self.total)
        oldest, quiet = list(self.running.values())[:2], time.monotonic() - self.last_line
        if self.bars:
            self.bars[0].n = self.done
            self.bars[0].refresh()
            for bar, job in zip(self.bars[1:], [*oldest, "", ""], strict=False):
                bar.set_description_str(str(job))
        elif quiet > (_QUIET_SECONDS if quarters > self.quarters else _LONG_SECONDS):
            self.quarters, self.last_line = quarters, time.monotonic()
            now = "".join(f"; now {job}" for job in oldest[:1])
            self._say(f"{self.done} of {self.total} jobs are done{now}.")

    def _say(self, text: str) -> None:
        (self.bars[0].write if self.bars else print)(text, file=sys.stderr)
