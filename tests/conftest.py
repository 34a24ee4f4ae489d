import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side
os.environ.pop("ICLOPS_DATA", None)  # a developer's data sets would stand in for the tests' own

import numpy as np
import pytest
from hypothesis import settings

from iclops.common.notes import listening
from support import Project

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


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
def project(tmp_path):
    return Project.create(tmp_path / "étude à part")
