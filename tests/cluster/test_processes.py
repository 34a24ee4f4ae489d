"""A training whose two processes Slurm puts on two nodes."""

import numpy as np
import pytest

from iclops.core.weights import load_weights
from support import Project, tiny_operators

pytestmark = pytest.mark.cluster


def history(project):
    (file,) = project.folder.glob("results/store/train/*/model.safetensors")
    return load_weights(file)[0]["history"]


def test_two_nodes_train_what_one_process_does(slurm, tmp_path):
    shared, alone = (Project.create(tmp_path / name) for name in ("shared", "alone"))
    for project, processes in ((shared, 2), (alone, 1)):
        train = {"tasks": 10, "steps": 10, "optimiser": "adam", "processes": processes}
        project.write(tiny_operators(train=train, test={"tasks": 2, "without": "no_prompt"}))
    resources = "train_parallel:nodes=2", "train_parallel:slurm_partition=two-nodes"
    running = slurm.start(shared, "--set-resources", *resources, "--until", "train_parallel")
    alone.run_here()
    running.finish()
    (job,) = [job for job in slurm.jobs(shared) if job["Rule"] == "train_parallel"]
    assert (job["NumNodes"], job["NumTasks"], job["JobState"]) == ("2", "2", "COMPLETED")
    np.testing.assert_allclose(history(shared), history(alone), rtol=1e-5)
