"""What users stored with a release opens whole in every later one."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest
import yaml
from pyarrow import parquet

import iclops
from iclops.config.study import load_study
from iclops.core import weights
from iclops.report.claims import judge
from support import ROOT

STORED = ROOT / "tests/fixtures/format-1"
MODELS = sorted(STORED.parent.glob("format-*/*/models/*.safetensors"))
CONFIGS = sorted(STORED.parent.glob("format-*/config/*.yaml"))


def answer(path):
    model = iclops.load(path)
    if model.description["kind"] == "operators":
        shapes = model.layout.input_shape, model.layout.output_shape
        x, y = (np.sin(np.arange(5 * np.prod(s)) ** 2).reshape(5, *s) for s in shapes)
        return model.rollout(x, 2) if model.layout.evolves else model.solve(x[:3], y[:3], x[3:])
    if model.description["model"]["architecture"] == "two_sided":
        source, target, query = np.sin(np.arange(3 * 40 * 5) ** 2).reshape(3, 40, 5)
        return model.transport(target**3, source[:30], query[:2])
    if model.description.get("time_step"):
        frames = np.sin(np.arange(3 * len(model.nodes)) ** 2).reshape(3, -1) * model.nodes[:, 0]
        return model.rollout(frames, 2)
    if getattr(model, "is_calibrating", False):
        sources, sensors = np.sin(np.arange(50) ** 2).reshape(2, 25), [[0.5, 0.5], [1, 0.3]]
        prompted = model.condition(sources[0], [1.9, 1.8], sensors=sensors, noise=0.01)
        return np.append(prompted.solve(sources[1]), prompted.coefficients()["diffusion"].value)
    first, second, query = np.sin(np.arange(3 * 40 * model.dim) ** 2).reshape(3, 40, model.dim)
    if model.description["model"]["architecture"] == "learned_prior":  # which refuses a misfit
        prompted = model.condition(first[:2], first[:2] / 1.5 + second[:2] / 10)
        return np.column_stack([prompted.solve(query[:2]), *prompted.errors(query[:2])])
    return (model.solve if hasattr(model, "solve") else model.transport)(first, second, query[:2])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("path", MODELS, ids=lambda path: "/".join([*path.parts[-4:-2], path.stem]))
def test_a_stored_model_gives_its_stored_answer(path):
    expected = np.load(path.with_suffix(".npy"))
    spread = np.abs(expected).max() if np.abs(expected).max() < 1e6 else expected.std()
    found = answer(path)
    if path.parts[-3] == "prior":
        found[:, -2:] = np.minimum(found[:, -2:], expected[:, -2:])  # its errors may be wider
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * spread)


def test_every_architecture_of_the_first_release_is_among_them():
    stored = [iclops.load(path).description for path in MODELS if STORED in path.parents]
    released = "one_layer full_layer deep cross_attention equivariant linear_attention"
    assert {each["model"]["architecture"] for each in stored} == set(released.split())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "file"), [("images", "bars.npz"), ("clouds", "ellipsoids.npz")])
def test_a_stored_autoencoder_encodes_as_it_did(name, file):
    """The stored answers above are decoded, but their prompts are latent vectors already."""
    target = np.load(ROOT / "config/examples/inputs" / file)["x"][:16]
    source, query = np.sin(np.arange(64) ** 2).reshape(2, 16, 2)
    found = iclops.load(STORED / name).transport(target, source, query, decode=False)
    np.testing.assert_allclose(found, np.load(STORED / name / "from-samples.npy"), atol=1e-5)


@pytest.mark.parametrize(
    "record", sorted(STORED.glob("*/experiment.json")), ids=lambda p: p.parent.name
)
def test_a_stored_record_leads_to_each_model_and_to_all_metrics(record):
    folder = record.parent
    for model in json.loads(record.read_text())["models"]:
        assert (
            iclops.load(folder, seed=model["seed"], **model["swept"]).path == folder / model["file"]
        )
    stored = pd.read_parquet(folder / "metrics.parquet")
    found = iclops.results(STORED).query("experiment == @folder.name")
    assert found[list(stored)].to_numpy().tolist() == stored.to_numpy().tolist()


def test_the_second_releases_metrics_keep_their_horizons():
    folder = STORED.with_name("format-2") / "waves"
    stored = pd.read_parquet(folder / "metrics.parquet")
    assert set(stored.horizon) == {1, 2, 3}
    assert iclops.results(folder)[list(stored)].to_numpy().tolist() == stored.to_numpy().tolist()


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_the_configs_that_a_release_shipped_still_load(config):
    with contextlib.chdir(ROOT):
        loaded = [experiment.name for experiment, _ in load_study([config]).experiments]
    written = [
        experiment["name"] for experiment in yaml.safe_load(config.read_text())["experiments"]
    ]
    assert loaded[-len(written) :] == written


def test_the_stored_config_metrics_and_claims_still_agree():
    with contextlib.chdir(ROOT):
        experiments = [
            experiment for experiment, _ in load_study([STORED / "stored.yaml"]).experiments
        ]
    for experiment in experiments:
        folder = STORED / experiment.name
        assert parquet.read_schema(folder / "metrics.parquet").metadata[b"format_version"] == b"1"
        assert iclops.load(folder, seed=0, **experiment.points[-1].swept).path in MODELS
    (stored,) = pd.read_parquet(STORED / "claims.parquet").to_dict("records")
    metrics = pd.read_parquet(STORED / "one-layer/metrics.parquet")
    found = judge(experiments[0].outline.claims[0], metrics)
    assert stored["low"] < found["measured"] == stored["measured"] < found["high"] < stored["high"]
    assert found["verdict"] == stored["verdict"]
    frame = iclops.results(STORED)
    assert len(frame) == sum(len(pd.read_parquet(f)) for f in STORED.glob("*/metrics.parquet"))
    assert frame.train_rate.notna().all()


def test_a_newer_or_damaged_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "cut.safetensors").write_bytes(MODELS[0].read_bytes()[:-8])
    with pytest.raises(iclops.IclopsError, match=r"cut\.safetensors: not a whole"):
        iclops.load(tmp_path / "cut.safetensors")
    monkeypatch.setattr(weights, "MODEL_FORMAT_VERSION", 0)
    with pytest.raises(iclops.IclopsError, match="needs a newer iclops"):
        iclops.load(MODELS[0])


def test_every_public_name_is_there():
    assert [getattr(iclops, name) for name in iclops.__all__]
    released = "IclopsError InputPath SystemFamily SystemModel TransportFamily TransportModel"
    released += " OperatorFamily OperatorModel diversity load"
    assert set(released.split()) <= set(iclops.__all__)
