import gc
import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side
# A developer's data sets would stand in for the tests' own, so only `real_data` gives them.
os.environ["ICLOPS_TEST_DATA"] = os.environ.pop("ICLOPS_DATA", os.getenv("ICLOPS_TEST_DATA", ""))

import numpy as np
import pytest
from hypothesis import settings

from iclops.core.memory import keep_freed_memory
from iclops.core.notes import listening
from support import ROOT, Project, forget_own_code

# As in a job, these make trainings and imports quicker.
keep_freed_memory()
gc.set_threshold(200_000)

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_code_is_forgotten():
    yield
    forget_own_code()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def notes():
    """The lines that the readers have said so far."""
    said = []
    with listening(lambda note: said.append(str(note))):
        yield said


@pytest.fixture
def real_data():
    """Finds a data set that is not part of the project, or skips the test."""

    def find(name):
        for folder in (os.environ["ICLOPS_TEST_DATA"] or "data", "../shared/data"):
            if (ROOT / folder / name).exists():
                return ROOT / folder / name
        return pytest.skip(f"{name} is not in ICLOPS_DATA")

    return find


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "étude à part")
