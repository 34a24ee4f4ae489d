"""What a published study tells of its user, and what a model from elsewhere may run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import iclops
from iclops.cli.main import main
from iclops.core.errors import IclopsError
from iclops.core.weights import load_weights, save_weights
from support import ROOT, blank_figures, drifting, plan_of, run_here, tiny_operators, tiny_transport

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the models are hardly trained

NETWORK = """
import pathlib, torch, iclops
pathlib.Path("it-ran").touch()

class Net(iclops.OperatorModel):
    notes: iclops.InputPath | None = None
    plain: pathlib.Path | None = None
    def build(self, layout):
        assert not self.plain or self.plain.exists()
        return Network()

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(()))
    def forward(self, inputs, outputs, query):
        return self.gain * query
"""
MODEL = Path("results/mine/a/models/seed=0.safetensors")


@pytest.fixture(autouse=True)
def figures_are_not_rendered():
    with blank_figures("*"):
        yield


def publish_people(planned, rng, architecture, **keys):
    people = pd.DataFrame(rng.lognormal(size=(30, 2)), columns=["age", "income"])
    people.to_csv("people.csv", index=False)
    tasks = {"family": "gaussian", "source": "people.csv", **keys}
    run_here(planned(tiny_transport("a", tasks=tasks, model={"architecture": architecture})))
    shutil.copy(MODEL, "shared.safetensors")
    return pd.read_csv("people.csv")


def holds_rows(file, count):
    """Whether a tensor has this many different rows of two numbers, in whatever coordinates."""
    tables = [each for each in load_weights(Path(file))[0].values() if each.shape[1:] == (2,)]
    return any(len(np.unique(each, axis=0)) == count for each in tables)


@pytest.mark.parametrize("architecture", ["cross_attention", "equivariant"])
def test_a_model_holds_no_rows_of_its_source_and_answers_as_one_that_does(
    planned, rng, architecture
):
    target = rng.standard_normal((20, 2))
    people = publish_people(planned, np.random.default_rng(1), architecture, keep_source=True)
    assert holds_rows(MODEL, len(people))
    kept, scores = iclops.load("shared.safetensors"), iclops.results("results/mine").value
    expected = kept.transport(target, n=50), kept.transport(target, people, n=50)
    assert pdist(expected[0]).max() > 1

    publish_people(planned, np.random.default_rng(1), architecture)
    assert not holds_rows(MODEL, len(people))
    np.testing.assert_array_equal(iclops.results("results/mine").value, scores)
    np.testing.assert_array_equal(iclops.load(MODEL).transport(target, n=50), expected[0])
    np.save("t.npy", target)
    with pytest.raises(SystemExit, match="would overwrite the input"):
        main(["transport", str(MODEL), "--target=t.npy", "--out=people.csv"])
    shared = iclops.load("shared.safetensors")
    np.testing.assert_array_equal(shared.transport(target, people, n=50), expected[1])
    people[1:].to_csv("people.csv", index=False)
    for model in (shared, iclops.load(MODEL)):
        with pytest.raises(IclopsError, match=r"holds none of its rows.*--source"):
            model.transport(target)


@pytest.mark.parametrize("start", ["~", "{home}"])
def test_no_published_file_names_the_home_folder(planned, tmp_path, monkeypatch, start):
    (home := tmp_path / "home/alice").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    start = start.format(home=home)
    for seed, name in enumerate("abc"):
        np.savez(home / f"{name}.npz", u=drifting(10, seed=seed))
    (home / "net.py").write_text(NETWORK)
    shutil.copy(ROOT / "config/examples/inputs/ring.msh", home)
    shift = {"tasks": {"path": [f"{start}/b.npz", f"{start}/c.npz"]}}
    waves = tiny_operators(
        "a",
        tasks={"family": "recorded", "path": f"{start}/a.npz"},
        model=[
            {"architecture": f"{start}/net.py:Net", "notes": "~/a.npz", "plain": f"{home}/a.npz"}
        ],
        test={"shifts": {"other": shift}},
    )
    space = {"basis": "eigen", "dim": 3, "mesh": [f"{start}/ring.msh", "square"]}
    ring = {"name": "b", "kind": "systems", "tasks": {"family": "elliptic", "space": space}}
    planned(waves, ring | {"train": {"tasks": 20}, "test": {"tasks": 2, "prompt_length": 9}})
    run_here(plan_of(shutil.move("mine.yaml", home)))
    files = [file for file in Path("results/mine").rglob("*") if file.is_file()]
    assert not [file for file in files if b"alice" in bytes(file) + file.read_bytes()]
    assert "alice" not in iclops.results("results/mine").to_csv()
    assert "~/a.npz" in Path("results/mine/report.html").read_text()
    monkeypatch.chdir(tmp_path.parent)
    assert iclops.load(tmp_path / "results/mine/a").rollout(drifting(1)[0], 2).shape == (2, 20)


@pytest.fixture
def trained(planned):
    Path("net.py").write_text(NETWORK)
    run_here(planned(tiny_operators("a", model={"architecture": "net.py:Net"})))
    np.save("u.npy", drifting(1, 16)[0])


def runs(path, *options):
    """Whether the command runs the file that the model names, or else refuses before it has."""
    Path("net.py").write_text(Path("net.py").read_text() + "\n")  # or it would not run again
    Path("it-ran").unlink(missing_ok=True)
    try:
        main(["rollout", str(path), "--frames=u.npy", "--steps=1", "--out=v.npy", *options])
    except SystemExit as refusal:
        assert "net.py" in str(refusal)  # noqa: PT017
        assert "--trust-code" in str(refusal)  # noqa: PT017
    return Path("it-ran").exists()


def test_ones_own_model_needs_no_trust(trained):
    assert runs("results/mine/a")
    Path("best").symlink_to("results/mine/a")
    assert runs("best")
    config = Path("mine.yaml").read_text()
    Path("mine.yaml").write_text(config.replace("net.py:Net", "transformer"))
    assert runs(MODEL.absolute())
    Path("mine.yaml").write_text(config)
    shutil.rmtree("results/store")
    assert runs("results/mine/a")
    Path("mine.yaml").rename("base.yaml")
    Path("paper.yaml").write_text("name: mine\nextends: base.yaml")
    assert runs("results/mine/a")
    # The first release kept no record of the config, and had its examples here.
    Path("results/mine/a/.published.json").unlink()
    Path("paper.yaml").unlink()
    Path("config/examples").mkdir(parents=True)
    Path("base.yaml").rename("config/examples/mine.yaml")
    assert runs("results/mine/a")


def test_results_from_elsewhere_are_not_ones_own_for_having_the_studys_name(trained):
    shutil.copytree(shutil.move("results", "sent"), "results")
    Path("mine.yaml").write_text("experiments: []")
    assert not runs("results/mine/a")


def test_a_model_from_elsewhere_runs_no_file_unless_it_is_trusted(trained):
    shutil.copy(MODEL, "theirs.safetensors")
    shutil.copytree("results", "download/results")
    shutil.copy("mine.yaml", "download")
    shutil.copytree("results/mine", "results/theirs")
    for path in ("theirs.safetensors", "download/results/mine/a", "results/theirs/a"):
        assert not runs(path)
        assert runs(path, "--trust-code")
    with pytest.raises(IclopsError, match="trust_code=True"):
        iclops.load("theirs.safetensors")
    assert iclops.load("theirs.safetensors", trust_code=True).rollout(np.load("u.npy"), 1).any()

    shutil.rmtree("results/store")
    record = json.loads((path := Path("results/theirs/a/.published.json")).read_text())
    record["publication"]["study"] = "theirs"
    path.write_text(json.dumps(record))
    assert not runs("results/theirs/a")
    arrays, description = load_weights(MODEL)
    save_weights(MODEL, arrays, description | {"seed": 9})
    assert not runs("results/mine/a")
