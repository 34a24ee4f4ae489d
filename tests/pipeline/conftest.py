from pathlib import Path

import pytest
import yaml

from iclops.pipeline.config.study import load_study
from iclops.pipeline.plan.study import plan


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """Plan a study, given as text or as experiments, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def from_config(*experiments, text=None, encoding="utf-8", **keys):
        text = text or yaml.safe_dump({"experiments": list(experiments), **keys}, sort_keys=False)
        Path("mine.yaml").write_bytes(text.encode(encoding))
        found = plan(load_study([Path("mine.yaml")]))
        found.preflight()
        return found

    return from_config
