"""A real Slurm in private namespaces, which reaches nothing but its own loopback."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NAMESPACES = ["--mount", "--net", "--uts", "--pid"]
UNSHARE = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
PROGRAMS = ["slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter", "pgrep"]


@dataclass
class Slurm:
    pid: int
    """Of a process in its namespaces."""

    def inside(self, command, folder="/"):
        return ["nsenter", f"--target={self.pid}", *NAMESPACES, "env", "-C", folder, *command]

    def call(self, *command):
        return subprocess.check_output(self.inside(command), text=True, timeout=60)

    def jobs(self, project):
        """Slurm's records of the project's jobs, oldest first, each with its `Rule` and `Key`."""
        found = []
        for line in self.call("scontrol", "--oneliner", "show", "job").splitlines():
            if f"WorkDir={project.folder} " in line:
                job = dict(re.findall(r"(\S+?)=(\S*)", line))
                named = re.fullmatch("rule_(.*?)(?:_gpu)?_wildcards_(.*)", job["Comment"])
                job["Rule"], job["Key"] = named.groups()
                found.append(job)
        return sorted(found, key=lambda job: int(job["JobId"]))

    @contextmanager
    def held(self):
        """Jobs queue, but none starts."""
        partitions = self.call("sinfo", "--noheader", "--format=%R").split()
        try:
            for name in partitions:
                self.call("scontrol", "update", f"PartitionName={name}", "State=DOWN")
            yield
        finally:
            for name in partitions:
                self.call("scontrol", "update", f"PartitionName={name}", "State=UP")

    def start(self, project, *options, **variables):
        """Start the documented command, and do not wait for it."""
        command = [sys.executable, "-m", "snakemake", "--profile", "profiles/slurm", *options]
        log = project.folder / "snakemake.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                self.inside([*command, "--configfile", "study.yaml"], project.folder),
                env=os.environ | {"PYTHONPATH": str(HERE / "impatient")} | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return Running(process, log)


@dataclass
class Running:
    process: subprocess.Popen
    log: Path

    def until(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.1)
        return found

    def finish(self, code=0):
        assert self.process.wait(timeout=600) == code, self.log.read_text()
        return self.log.read_text()


def obstacle():
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        packages = "slurmctld slurmd slurm-client munge iproute2 procps"
        return f"{', '.join(missing)} not found (on Debian: apt-get install {packages})"
    if os.geteuid():
        return "it needs root"
    refusal = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
    return f"it needs namespaces: {refusal.stderr}" if refusal.returncode else None


@pytest.fixture(scope="session")
def slurm():
    if reason := obstacle():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"cannot start Slurm: {reason}")
    with ExitStack() as stack:
        # Not under pytest's folder, whose path can be too long for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        output = stack.enter_context((folder / "log").open("w"))
        command = [*UNSHARE, "bash", HERE / "node.sh", folder]
        node = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output)
        )
        try:
            Running(node, folder / "log").until((folder / "ready").exists, seconds=30)
        except BaseException:
            node.kill()
            raise
        child = subprocess.check_output(["pgrep", "-P", str(node.pid)])
        yield Slurm(int(child))
