"""The shared loop, and where its tensors live."""

from functools import partial

import numpy as np
import pytest
import torch

from iclops.common.errors import IclopsError
from iclops.latent import pretraining
from iclops.latent.settings import AutoencoderSettings
from iclops.systems import network_training
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemArchitecture, SystemTraining
from iclops.training import loop
from iclops.training.adam import Adam
from iclops.training.loop import Session
from iclops.transport import training
from iclops.transport.model import TransportModel, TransportTraining
from iclops.transport.tasks import Pools, Source
from iclops.transport.transport_map import restore

STEPS = 6


def transport(architecture, session, steps=STEPS, **changes):
    model = TransportModel.resolve({"architecture": architecture})
    small = {"steps": steps, "prompt_length": 8, "queries": 8, "batch": 2} | changes
    pools = Pools.of(list(np.random.default_rng(0).standard_normal((3, 20, 2))))
    settings = TransportTraining(**model.training_defaults(2) | small)
    return training.train(model, settings, Source(2), pools, 0, session)


def systems(architecture, session):
    model, whitening = (
        SystemArchitecture.resolve({"architecture": architecture}),
        Whitening(np.eye(2), np.eye(2), 0.1),
    )
    settings = SystemTraining(steps=STEPS, batch=4, prompt_length=9)
    return network_training.train_network(model, settings, np.eye(2)[None], whitening, 0, session)


def autoencoder(shape, session):
    samples = np.random.default_rng(0).random((10, *shape), np.float32)
    return pretraining.pretrain(
        samples, 2, AutoencoderSettings(steps=STEPS, batch=4, ssim=0.25), session
    )


TRAININGS = {
    **{name: partial(transport, name) for name in TransportModel.names()},
    **{name: partial(systems, name) for name in ("deep", "full_layer")},
    "images": partial(autoencoder, (9, 14, 3)),
    "clouds": partial(autoencoder, (16, 3)),
}
every_training = pytest.mark.parametrize("train", TRAININGS.values(), ids=TRAININGS)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def interrupted(train, session, monkeypatch):
    schedule = loop._schedule

    def stop_halfway(step, steps):
        if step == STEPS // 2:
            raise KeyboardInterrupt
        return schedule(step, steps)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_schedule", stop_halfway)
        with pytest.raises(KeyboardInterrupt):
            train(session)


@every_training
def test_a_resumed_training_equals_an_unbroken_one(train, tmp_path, monkeypatch, caplog):
    session = Session("cpu", tmp_path / "checkpoint", 0)
    interrupted(train, session, monkeypatch)
    with caplog.at_level("INFO"):
        resumed, unbroken = train(session), train(Session())
    assert f"resuming after step {STEPS // 2}" in caplog.text
    np.testing.assert_equal(vars(resumed), vars(unbroken))


def test_a_truncated_checkpoint_is_passed_over(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"cut")
    fit = transport("cross_attention", Session("cpu", tmp_path / "checkpoint"))
    np.testing.assert_equal(fit.history, transport("cross_attention", Session()).history)


def test_divergence_is_an_error_with_its_cause():
    with pytest.raises(IclopsError, match=r"diverged.*learning rate"):
        transport("cross_attention", Session(), rate=1e20)


@every_training
def test_every_tensor_of_a_step_is_on_the_device(train, monkeypatch):
    """Torch's `meta` device holds no numbers but, like a GPU, refuses to mix with the CPU."""

    class StepDoneError(Exception):
        pass

    def one_step(network, loss, *_):
        value = loss(np.random.default_rng(0))
        value.backward()
        assert value.device.type == "meta"
        raise StepDoneError

    for module in (training, network_training, pretraining):
        monkeypatch.setattr(module, "optimise", one_step)
    with pytest.raises(StepDoneError):
        train(Session("meta"))


@needs_gpu
@every_training
def test_a_gpu_checkpoint_resumes_on_the_cpu(train, tmp_path, monkeypatch):
    interrupted(train, Session("cuda", tmp_path / "checkpoint", 0), monkeypatch)
    resumed = train(Session("cpu", tmp_path / "checkpoint"))
    np.testing.assert_allclose(resumed.history, train(Session()).history, rtol=0.05, atol=0.02)


@needs_gpu
def test_a_model_trained_on_a_gpu_runs_on_the_cpu(rng):
    model, points = TransportModel.resolve({}), rng.standard_normal((3, 20, 2))
    fits = [transport("cross_attention", Session(device)) for device in ("cuda", "cpu")]
    np.testing.assert_allclose(
        *(restore(model, fit.weights).move(*points) for fit in fits), atol=0.1
    )


def test_adam_takes_the_steps_of_torchs():
    ours, theirs = ([torch.nn.Parameter(torch.ones(3)) for _ in range(2)] for _ in range(2))
    optimiser, reference = Adam(ours), torch.optim.Adam(theirs, 0.1)
    for step in range(7):
        for first, second in (ours, theirs):
            # The second parameter is left out of some steps.
            (first.sin() * torch.arange(3) + (second**2 if step % 2 else 0)).sum().backward()
        optimiser.step(0.1)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours, theirs)
