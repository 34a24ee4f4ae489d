from pathlib import Path

import pytest
import yaml

from support import Project, plan_of, tiny_systems, tiny_transport


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """Plan a study, given as text or as experiments, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def from_config(*experiments, text=None, encoding="utf-8", **keys):
        text = text or yaml.safe_dump({"experiments": list(experiments), **keys}, sort_keys=False)
        Path("mine.yaml").write_bytes(text.encode(encoding))
        found = plan_of("mine.yaml")
        found.preflight(found.steps)
        return found

    return from_config


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project whose study has been run. Tests work on copies of it."""
    project = Project.create(tmp_path_factory.mktemp("finished"))
    project.write(tiny_systems(), tiny_transport())
    assert project.run().computed == sorted(2 * ["draw", "evaluate", "summarise", "train"])
    return project


@pytest.fixture
def done(finished, tmp_path):
    return finished.copy(tmp_path / "étude à part")
