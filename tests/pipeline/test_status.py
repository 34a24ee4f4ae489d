"""`iclops status` says why a step will run again."""

import shutil
from importlib import metadata

import numpy as np

from iclops.cli.status import describe
from support import blank_figures, run_here, tiny_systems


def test_it_names_the_setting_the_file_or_the_version(planned, monkeypatch):
    def reasons(**changes):
        experiment = tiny_systems(tasks={"family": "file", "path": "a.npy"}, **changes)
        return [line.strip() for line in describe(planned(experiment)) if line.startswith(" ")]

    stack = np.random.default_rng(0).random((9, 2, 2)) + 2 * np.eye(2)
    np.save("a.npy", stack)
    assert reasons() == ["it is new, or has never finished"]
    with blank_figures("*"):
        run_here(planned(tiny_systems(tasks={"family": "file", "path": "a.npy"})))
    assert reasons() == []

    longer = {"tasks": 100, "prompt_length": [100, 300]}
    assert reasons(train=longer) == ["train.prompt_length changed from 100 to 100, 300"]
    assert reasons(seeds=[0, 4]) == ["seeds changed from 0 to 0, 4"]
    shifted = tiny_systems()["test"] | {"shifts": {"far": {"covariates": {"rho": 0.5}}}}
    assert reasons(test=shifted) == ["test.shifts.far was added, as {covariates:{rho:0.5}}"]

    np.save("a.npy", 2 * stack)
    assert reasons() == ["the file a.npy changed"]
    np.save("a.npy", stack)

    old, version = metadata.version("matplotlib"), metadata.version
    with monkeypatch.context() as patch:
        patch.setattr(
            metadata, "version", lambda name: "99" if name == "matplotlib" else version(name)
        )
        assert reasons() == [f"matplotlib changed from {old} to 99 (used by draw)"]

    shutil.rmtree("results/store")
    assert reasons() == ["their results are no longer in results/store"]
