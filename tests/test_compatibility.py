"""What users stored with a release opens whole in every later one."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

import iclops
from iclops.common import weights
from iclops.pipeline.config.study import load_study
from iclops.report.claims import judge
from support import ROOT

STORED = ROOT / "tests/fixtures/format-1"
MODELS = sorted(STORED.parent.glob("format-*/*/models/*.safetensors"))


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
    np.testing.assert_allclose(answer(path), expected, rtol=0, atol=1e-4 * spread)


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
