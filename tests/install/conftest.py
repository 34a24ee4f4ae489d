"""The package installed as a user would, where the checkout cannot be imported."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import ROOT

# Everything is at hand already, so nothing is fetched.
PIP_OPTIONS = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


@dataclass
class Installation:
    prefix: Path

    @classmethod
    def create(cls, prefix, requirement):
        venv.create(prefix, symlinks=True)
        # This borrows the dependencies, but not the .pth file by which they see the checkout.
        site = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
        (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        made = cls(prefix)
        install = ["-m", "pip", "install", "--ignore-installed", *PIP_OPTIONS, requirement]
        made.call(prefix, "python", *install)
        found = made.call(prefix, "python", "-c", "import iclops; print(iclops.__file__)")
        assert Path(found.strip()).is_relative_to(prefix)
        return made

    def call(self, folder, program, *words, **variables):
        done = subprocess.run(
            [self.prefix / "bin" / program, *words],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": ""} | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a commit, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for part in ("workflow", "profiles", "config", "envs"):
        shutil.copytree(ROOT / part, folder / part)
    for part in ("Snakefile", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / part, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *words], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def from_wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # By way of the source distribution, which checks that as well.
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository]
    subprocess.run(build, check=True)
    return Installation.create(folder / "venv", next(folder.glob("*.whl")))


@pytest.fixture(scope="session")
def from_git(repository, tmp_path_factory):
    return Installation.create(tmp_path_factory.mktemp("git") / "venv", f"git+file://{repository}")


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "étude à part").mkdir()
    return tmp_path / "étude à part"
