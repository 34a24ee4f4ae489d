"""The shared loop: resuming, divergence, and the choice of weights on validation tasks."""

from functools import partial

import numpy as np
import pytest
import torch

from iclops.core.errors import IclopsError
from iclops.systems import network_training
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemArchitecture, SystemTraining
from iclops.training.loop import Recipe, Session, has_levelled_off, optimise
from iclops.training.objective import Objective
from iclops.transport import training
from iclops.transport.autoencoders import pretraining
from iclops.transport.autoencoders.settings import AutoencoderSettings
from iclops.transport.model import TransportModel
from iclops.transport.settings import TransportTraining
from iclops.transport.tasks import Pools, Source
from trainings import (
    STEPS,
    TRAININGS,
    Counting,
    Line,
    assert_same,
    every_training,
    interrupt,
    regression,
    transport,
)


@every_training
def test_a_resumed_training_equals_an_unbroken_one(train, tmp_path, monkeypatch, caplog):
    session = Session("cpu", tmp_path / "checkpoint", 0)
    interrupt(train, session, monkeypatch)
    with caplog.at_level("INFO"):
        assert_same(train(session), train(Session()))
    assert f"resuming after step {STEPS // 2}" in caplog.text


def test_so_does_one_with_muon(tmp_path, monkeypatch):
    train = partial(TRAININGS["images"], optimiser="muon")
    session = Session("cpu", tmp_path / "checkpoint", 0)
    interrupt(train, session, monkeypatch)
    assert_same(train(session), train(Session()))


@every_training
def test_the_optimiser_setting_reaches_the_loop(train, caplog):
    with caplog.at_level("INFO"):
        train(Session(), optimiser="muon", steps=4)
    assert "Muon moves" in caplog.text


def test_muon_moves_the_matrices():
    fit = transport("linear_attention", Session(), optimiser="muon")
    assert all(
        (fit.weights[name] != fit.start[name]).any() for name in fit.start if "network" in name
    )


def test_the_loop_is_adam_on_new_batches_with_clipping_warm_up_and_decay():
    batches, reference = [], Line()

    def sample(rng):
        batches.append(torch.tensor(rng.standard_normal(4), dtype=torch.float32))
        return (batches[-1],)

    def loss(network, batch):
        return (network(batch[0]) - 2 * batch[0]).square().mean()

    fit = optimise(Line(), Objective(sample, loss), Recipe(60, 0.05, "adam", 0), Session())
    assert len({batch[0].item() for batch in batches}) == 60
    optimiser = torch.optim.Adam(reference.parameters())
    for step, batch in enumerate(batches):
        optimiser.param_groups[0]["lr"] = (
            0.05 * min(1, (step + 1) / 3) * np.cos(np.pi * step / 120) ** 2
        )
        optimiser.zero_grad()
        loss(reference, (batch,)).backward()
        reference.slope.grad.clamp_(-1, 1)
        optimiser.step()
    assert fit.weights["slope"] == pytest.approx(reference.slope.item(), rel=1e-5)


def test_only_a_loss_that_has_stopped_falling_has_converged(rng):
    steps, noise = np.arange(500), 0.01 * rng.standard_normal(500)
    assert has_levelled_off(np.exp(-steps / 20) + noise)
    assert not has_levelled_off(np.exp(-steps / 500) + noise)


def test_a_truncated_checkpoint_is_passed_over(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"cut")
    assert_same(
        regression(Line, Session("cpu", tmp_path / "checkpoint")), regression(Line, Session())
    )


def test_divergence_is_an_error_with_its_cause():
    with pytest.raises(IclopsError, match=r"diverged.*learning rate"):
        transport("cross_attention", Session(), rate=1e20)


def test_an_operation_with_no_deterministic_kernel_restarts_the_training(caplog):
    def build():
        calls = []

        def twist(values):
            calls.append(None)
            if len(calls) == 3:
                raise RuntimeError("cumsum_cuda does not have a deterministic implementation, but")
            return values

        return Line(twist)

    assert_same(regression(build, Session()), regression(Line, Session()))
    assert "differ by rounding: cumsum_cuda does not have" in caplog.text


def test_the_weights_kept_are_the_best_on_validation_tasks():
    """On its way from 0 to 2, the slope passes that of the validation tasks."""
    last = regression(Line, Session(), steps=200)
    best = regression(Line, Session(), steps=200, validation_slope=0.75)
    assert last.weights["slope"] == pytest.approx(2, abs=0.01)
    assert (last.kept_step, best.kept_step) == (None, 20)
    assert best.weights["slope"] == pytest.approx(0.75, abs=0.1)
    np.testing.assert_equal(best.history, last.history)


def test_validation_leaves_a_networks_running_statistics_alone():
    def build():
        return torch.nn.Sequential(torch.nn.BatchNorm1d(1), Line())

    fit = regression(build, Session(), validation_slope=2)
    assert fit.weights["0.num_batches_tracked"] == fit.kept_step


def test_the_best_weights_include_a_buffer_that_the_network_replaces():
    fit = regression(Counting, Session(), steps=200, validation_slope=0.75)
    assert fit.weights["steps"] == fit.kept_step < 200


def test_a_resumed_training_remembers_its_best_weights(tmp_path, monkeypatch):
    train = partial(regression, Line, steps=200, validation_slope=0.75)
    session = Session("cpu", tmp_path / "checkpoint", 0)
    interrupt(train, session, monkeypatch, at=45)
    assert_same(train(session), train(Session()))


class ObjectiveFound(Exception):
    pass


@pytest.fixture
def seen(monkeypatch):
    """The values that some tensor of a training's batches takes, in training and in validation."""

    def stop(network, objective, *_):
        raise ObjectiveFound(objective)

    for module in (training, network_training, pretraining):
        monkeypatch.setattr(module, "optimise", stop)

    def values(train, pick):
        with pytest.raises(ObjectiveFound) as found:
            train()
        (objective,), rng = found.value.args, np.random.default_rng(0)
        return [
            {value for _ in range(200) for value in pick(sample(rng)).flatten().tolist()}
            for sample in (objective.sample, objective.sample_validation)
        ]

    return values


def test_a_repeated_matrix_is_on_one_side_of_the_split(seen):
    operators = np.resize(np.arange(10.0), 35).reshape(35, 1, 1)
    model = SystemArchitecture.resolve({"architecture": "full_layer"})
    settings = SystemTraining(optimiser="adam", validation=0.2, batch=2)
    train = partial(network_training.train_network, model, settings)
    rest = Whitening(np.eye(1), np.eye(1), 0), 0, Session()
    split = seen(partial(train, operators, *rest), lambda batch: batch.operators)
    assert split == [set(range(8)), {8, 9}]
    with pytest.raises(IclopsError, match="at least two different tasks"):
        train(np.ones((5, 1, 1)), *rest)


@pytest.mark.parametrize(("classes", "tasks_seen"), [(False, [4, 1]), (True, [5, 5])])
def test_transport_sets_aside_whole_tasks_or_samples_of_each_class(seen, classes, tasks_seen):
    pools = Pools.of(list(np.arange(50.0).reshape(5, 10, 1)))
    model = TransportModel.resolve({"architecture": "linear_attention"})  # it keeps the units
    settings = TransportTraining(validation=0.2, prompt_length=2, queries=2, batch=2)
    train = partial(training.train, model, settings, Source(1), pools, 0, Session(), classes)
    split = seen(train, lambda batch: batch.reference)
    assert [len(side) for side in split] == [40, 10]
    assert set.isdisjoint(*split)
    assert [len({value // 10 for value in side}) for side in split] == tasks_seen
    _, prompts = seen(train, lambda batch: batch.target)
    assert prompts == split[0 if classes else 1]


def test_an_autoencoder_sets_aside_samples(seen):
    samples = np.arange(20, dtype=np.float32).reshape(20, 1, 1, 1)
    settings = AutoencoderSettings(validation=0.25, batch=2)
    split = seen(partial(pretraining.pretrain, samples, 1, settings, Session()), lambda b: b[0])
    assert [len(side) for side in split] == [15, 5]
    assert set.isdisjoint(*split)
