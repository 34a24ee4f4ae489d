"""What `iclops run` shows while it works, and when it has ended."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

from support import tiny_systems


def test_without_a_terminal_a_few_lines_give_verdicts_and_warnings(project):
    claims = [
        {"claim": "It commutes", "metric": "centraliser_dimension", "near": 3},
        {"claim": "It is {diverse}", "metric": "centraliser_dimension", "at_most": 1},
    ]
    project.write(tiny_systems(seeds=[0, 1], tasks={"family": "diagonal", "dim": 3}, claims=claims))
    text = project.iclops("run", "study.yaml").text
    assert len(text.splitlines()) <= 12
    assert "\r" not in text
    assert "1 hold, 1 differ and 0 are inconclusive.\n  differs, small: It is {diverse}" in text
    assert "Warning, small: The training tasks are not diverse" in text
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
