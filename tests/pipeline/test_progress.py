"""What `iclops run` shows while it works, and when it has ended."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

from snakemake_logger_plugin_iclops import Running
from support import tiny_systems


def test_without_a_terminal_a_few_lines_give_verdicts_and_warnings(project):
    claims = [
        {"claim": "It commutes", "metric": "centraliser_dimension", "near": 3},
        {"claim": "It is {diverse}", "metric": "centraliser_dimension", "at_most": 1},
    ]
    diagonal = tiny_systems(tasks={"family": "diagonal", "dim": 3})
    project.write(diagonal | {"seeds": [0, 1], "claims": claims}, diagonal | {"name": "unaware"})
    text = project.iclops("run", "study.yaml").text
    assert len(text.splitlines()) <= 12
    assert "\r" not in text
    assert "1 holds, 1 differs and 0 are inconclusive.\n  differs, small: It is {diverse}" in text
    assert "Warning, unaware: The training tasks are not diverse" in text  # small is about that
    assert "rule train:" in (project.folder / re.search("Full log: (.*)", text)[1]).read_text()


def test_a_terminal_shows_a_bar_and_what_is_running(project):
    project.write(tiny_systems())
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command, text = [sys.executable, "-m", "iclops", "run", "study.yaml"], b""
    with subprocess.Popen(command, cwd=project.folder, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # which is how a terminal says that it has closed
            while chunk := os.read(screen, 2**16):
                text += chunk
    os.close(screen)
    assert process.returncode == 0
    assert re.search(r"\d+% \|.*\| \d of 7 jobs", text.decode())
    assert "draw small" in text.decode()


def test_a_long_job_shows_the_last_line_of_its_log(tmp_path):
    job = Running("train waves", tmp_path / "job.log")
    assert str(job) == "train waves"
    job.log.write_text("10:00:00 step 5 of 900\n" * 50 + "10:00:05 step 70 of 900\n10:00:10 st")
    assert str(job) == "train waves: step 70 of 900"
