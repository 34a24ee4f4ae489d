import contextlib
from pathlib import Path

import pytest
import yaml

from iclops.config.study import load_study
from iclops.pipeline.plan.study import plan
from support import run_here


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Runs the steps of some rules, in a folder that is the working directory meanwhile."""

    def run(
        *experiments,
        rules=("generate", "reduce", "discretise", "load", "pretrain", "encode", "train"),
    ):
        Path("study.yaml").write_text(yaml.safe_dump({"experiments": list(experiments)}))
        planned = plan(load_study([Path("study.yaml")]))
        run_here(planned, *rules)
        return {
            each.name: Path("results/store", planned.address(each.models[0].training))
            / "model.safetensors"
            for each in planned.experiments
        }

    with contextlib.chdir(tmp_path_factory.mktemp("study")):
        yield run
