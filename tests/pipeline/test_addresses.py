"""What enters a step's hash, and what a job checks before it files a result under it."""

import hashlib
import shutil

import numpy as np
import pytest

from iclops.config.study import load_study
from iclops.core.errors import IclopsError
from iclops.core.weights import load_weights, section
from iclops.io.catalogue import CATALOGUE, Entry
from iclops.pipeline.cache import store
from support import (
    ROOT,
    changed,
    idx_files,
    mirror,
    pending,
    run_here,
    tiny_stored,
    tiny_systems,
    tiny_transport,
)


def test_a_file_counts_by_its_contents_and_must_hold_still(planned):
    def study(name):
        return planned(tiny_systems(tasks={"family": "file", "path": name}))

    np.save("a.npy", np.arange(1, 6)[:, None, None] * np.eye(2))
    shutil.copy("a.npy", "b.npy")
    first = study("a.npy")
    assert not changed(first, study("b.npy"))
    np.save("a.npy", np.arange(2, 7)[:, None, None] * np.eye(2))
    with pytest.raises(IclopsError, match=r"a\.npy changed after this run was planned"):
        run_here(first, "generate")
    assert "train" in changed(first, study("a.npy"))


def test_a_corrupted_input_is_named_and_dropped(planned):
    study = planned(tiny_stored())
    run_here(study, "generate")
    for file in store.STORE.glob("generate/*/operators.0.npy"):
        file.write_bytes(file.read_bytes()[::-1])
    with pytest.raises(IclopsError, match=r"operators\.0\.npy is damaged"):
        run_here(study, "train")
    assert len(list(store.STORE.glob("generate/*/manifest.json"))) == 1


def test_a_held_out_class_reaches_no_training(planned):
    """Spoil the held-out class and the whole test split: no trained weight may change."""
    rng, labels = np.random.default_rng(0), np.repeat(["a", "b", "c"], 10)
    images = rng.random((30, 6, 6))
    tasks = {
        "family": "dataset",
        "path": "data.npz",
        "latent_dim": 2,
        "held_out": "b",
        "autoencoder": {"steps": 3},
    }
    weights = []
    for factor in (1, 50):
        spoilt = np.where((labels == "b")[:, None, None], factor * images, images)
        np.savez("data.npz", x_train=spoilt, y_train=labels, x_test=factor * images, y_test=labels)
        study = planned(tiny_transport(tasks=tasks, train={"steps": 3}))
        run_here(study, "load", "pretrain", "encode", "train")
        weights.append(
            load_weights(
                store.folder(study.address(study.experiments[0].models[0].training))
                / "model.safetensors"
            )[0]
        )
    assert section("autoencoder", weights[0])
    np.testing.assert_equal(*weights)


def test_a_data_set_is_downloaded_by_name(planned, monkeypatch):
    files = idx_files()
    checksums = {name: f"md5:{hashlib.md5(data).hexdigest()}" for name, data in files.items()}
    monkeypatch.setitem(
        CATALOGUE, "mnist", Entry(CATALOGUE["mnist"].classes, 4, checksums=checksums)
    )
    monkeypatch.setattr("iclops.transport.data_plan.find_local", lambda *_: None)
    digits = tiny_transport(tasks={"family": "dataset", "dataset": "MNIST"}, train={})
    with mirror(files) as (url, requests):
        study = planned(digits, mirrors={"mnist": [f"{url}/403", f"{url}/good"]})
        run_here(study, "download", "load")
    assert len(requests) == 8
    assert not changed(study, planned(digits, mirrors={"mnist": f"{url}/elsewhere"}))
    assert {"download", "load"}.isdisjoint(pending(study))


def test_the_papers_sizes_take_a_few_steps():
    from iclops.training.loop import Session
    from iclops.transport.autoencoders.pretraining import pretrain
    from iclops.transport.tasks import Pools, Source
    from iclops.transport.training import train

    rng, brief = np.random.default_rng(0), {"epochs": None, "steps": 2}
    points = {
        e.name: e.points[0].settings
        for e, _ in load_study([ROOT / "config/paper.yaml"]).experiments
    }
    for name, shape in (("fashion-mnist", (28, 28, 1)), ("modelnet10", (512, 3))):
        settings = points[name].tasks.pretraining.model_copy(update=brief | {"batch": 2})
        fit = pretrain(
            rng.random((2, *shape), np.float32), points[name].tasks.code_size, settings, Session()
        )
        assert (
            max(
                w.shape[0]
                for name, w in fit.weights.items()
                if name.startswith("encoder") and w.ndim
            )
            == 256
        )
        assert np.isfinite(fit.history).all()
    settings = points["mnist"].train.model_copy(update=brief | {"queries": 16, "batch": 1})
    fit = train(
        points["mnist"].model, settings, Source(4), Pools.of([rng.random((99, 4))]), 0, Session()
    )
    assert fit.weights["network.displacement.weight"].shape == (4, 2048)
    assert fit.weights["network.displacement.weight"].any()
