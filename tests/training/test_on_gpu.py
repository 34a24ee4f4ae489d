"""What only a real GPU can show."""

import numpy as np
import pytest
import torch

from iclops.training.loop import Session
from iclops.transport.model import TransportModel
from iclops.transport.transport_map import restore
from trainings import (
    Line,
    assert_same,
    every_training,
    interrupt,
    regression,
    trainings_but,
    transport,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

EAGER, GRAPHS = Session("cuda"), Session("cuda", graphs=True)


@trainings_but("deep", "two_sided")
@pytest.mark.parametrize("optimiser", ["adam", "muon"])
def test_graphs_give_the_numbers_of_eager_steps(train, optimiser, caplog):
    with caplog.at_level("INFO"):
        assert_same(train(GRAPHS, optimiser=optimiser), train(EAGER, optimiser=optimiser))
    assert "has a CUDA graph" in caplog.text
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_equal_runs_of_the_papers_width_give_equal_numbers():
    sizes = {"width": 2048, "steps": 200, "prompt_length": 64, "queries": 256, "rate": 3e-5}
    assert_same(*(transport("cross_attention", EAGER, batch=1, **sizes) for _ in range(2)))


def test_a_network_with_a_branch_trains_eagerly(caplog):
    def build():
        return Line(lambda values: values if values.sum() > 0 else 2 * values)

    assert_same(regression(build, GRAPHS), regression(build, EAGER))
    assert f"waits for the GPU at {__file__}" in caplog.text


@every_training
def test_a_resumed_training_equals_an_unbroken_one(train, tmp_path, monkeypatch):
    session = Session("cuda", tmp_path / "checkpoint", 0, graphs=True)
    interrupt(train, session, monkeypatch)
    assert_same(train(session), train(GRAPHS))


# The equivariant model draws its anchors from the device's own generator.
@trainings_but("equivariant")
def test_a_gpu_checkpoint_resumes_on_the_cpu(train, tmp_path, monkeypatch):
    interrupt(train, Session("cuda", tmp_path / "checkpoint", 0), monkeypatch)
    resumed = train(Session("cpu", tmp_path / "checkpoint"))
    np.testing.assert_allclose(resumed.history, train(Session()).history, rtol=0.05, atol=0.02)


def test_a_model_trained_on_a_gpu_runs_on_the_cpu(rng):
    model, points = TransportModel.resolve({}), rng.standard_normal((3, 20, 2))
    fits = [transport("cross_attention", session, steps=6) for session in (EAGER, Session())]
    np.testing.assert_allclose(
        *(restore(model, fit.weights).move(*points) for fit in fits), atol=0.1
    )


def test_a_failed_capture_leaves_the_gpu_usable(caplog):
    """It comes last, in case torch can record nothing more in this process."""

    def twist(values):
        if torch.cuda.is_current_stream_capturing():
            values.sum().item()
        return torch.dropout(values, 0.5, train=True)

    assert_same(regression(lambda: Line(twist), GRAPHS), regression(lambda: Line(twist), EAGER))
    assert "recording failed" in caplog.text
