"""The path of CUDA graphs, as far as it can be followed without a GPU."""

import itertools
import warnings

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from iclops.training import cuda, graphs
from iclops.training.loop import Session
from iclops.training.trainer import Trainer
from iclops.transport import mmd
from iclops.transport.models import linear_attention_network
from trainings import (
    STEPS,
    TRAININGS,
    Counting,
    Line,
    assert_same,
    every_training,
    interrupt,
    regression,
    trainings_but,
)

aten = torch.ops.aten
READS_VALUES = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten._linalg_eigh}


def tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it replays torch's operations on the same memory, and no Python."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.calls, self.before = [], {}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.overloadpacket in READS_VALUES:
            raise RuntimeError(f"{operation} is not permitted when capturing")
        for storage in (tensor.untyped_storage() for tensor in tensors(args, kwargs)):
            self.before.setdefault(storage.data_ptr(), (storage, storage.clone()))
        inputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        result = operation(*args, **kwargs or {})
        self.calls.append((operation, inputs, [each.detach() for each in tensors(result)]))
        return result

    def record(self, function):
        try:
            with self:
                self.result = function()
        finally:  # a capture computes nothing
            for storage, was in self.before.values():
                storage.copy_(was)
        return self.replay

    @torch.no_grad()
    def replay(self):
        Tape.replays += 1
        for operation, inputs, outputs in self.calls:
            args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.detach, inputs)
            for old, new in zip(outputs, tensors(operation(*args, **kwargs)), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)
        return self.result


@pytest.fixture
def taped(monkeypatch):
    monkeypatch.setattr(Tape, "replays", 0)
    monkeypatch.setattr(cuda.Recorder, "record", lambda self, function: Tape().record(function))
    monkeypatch.setattr(mmd, "_is_compiled", lambda points: False)  # as on a GPU
    monkeypatch.setattr(linear_attention_network, "_MOST_COMPILED", 0)
    return Session(graphs=True)


@every_training
def test_fixed_buffers_give_the_plain_paths_numbers(train):
    assert_same(train(Session(graphs=True)), train(Session()))


# On a CPU the clouds' loss calls NumPy, and the deep model decomposes matrices on any device.
# The two-sided model's batches differ in shape, so it takes eager steps.
@trainings_but("clouds", "deep", "two_sided")
@pytest.mark.parametrize("optimiser", ["adam", "muon"])
def test_a_step_can_be_replayed_without_its_python(train, optimiser, taped, caplog):
    assert_same(train(taped, optimiser=optimiser), train(Session(), optimiser=optimiser))
    assert "no CUDA graph" not in caplog.text
    assert Tape.replays >= STEPS - 4  # each of two shapes begins with two eager steps


def test_replays_resume_and_validate_like_eager_steps(taped, tmp_path, monkeypatch):
    def train(session):
        return regression(Line, session, steps=60, validation_slope=0.75)

    session = Session("cpu", tmp_path / "checkpoint", 0, graphs=True)
    interrupt(train, session, monkeypatch)
    assert_same(train(session), train(Session()))
    assert Tape.replays == 60 - 2 * 2


def branching():
    return Line(lambda values: values if values.sum() > 0 else 2 * values)


def through_numpy():
    return Line(lambda values: values + torch.from_numpy(values.detach().numpy().round(1)))


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (branching, "recording failed: aten._local_scalar"),
        (through_numpy, "a replay differed"),
        (Counting, "the network replaces a buffer"),
    ],
)
def test_a_network_that_cannot_be_replayed_trains_eagerly_and_says_why(
    build, reason, taped, caplog
):
    assert_same(regression(build, taped), regression(build, Session()))
    assert caplog.text.count(f"no CUDA graph: {reason}") == 1


def test_a_later_check_catches_a_network_that_changes_its_ways(taped, caplog):
    calls = itertools.count()
    regression(lambda: Line(lambda values: values * (1 + (next(calls) > 3))), taped)
    assert "a replay differed" in caplog.text
    assert Tape.replays == 10


def test_a_check_that_runs_out_of_memory_loses_no_step(taped, caplog):
    calls = itertools.count(1)

    def twist(values):
        if next(calls) == 4:  # after two eager steps and the recording
            raise torch.OutOfMemoryError
        return values

    def build(twist=lambda values: values):
        return torch.nn.Sequential(torch.nn.BatchNorm1d(1), Line(twist))

    assert_same(regression(lambda: build(twist), taped), regression(build, Session()))
    assert "no room" in caplog.text


def test_with_deterministic_kernels_a_replay_must_be_exact(monkeypatch):
    start, eager, replayed = ([torch.tensor(value)] for value in (0.0, 1.0, 1.0001))
    assert graphs._agree(replayed, eager, start)
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    assert not graphs._agree(replayed, eager, start)


@pytest.mark.filterwarnings("ignore:called a synchronizing")
@pytest.mark.parametrize(
    ("twist", "reason"),
    [
        (lambda: warnings.warn("called a synchronizing CUDA operation", stacklevel=1), __file__),
        (lambda: torch.rand(1), "draws random numbers on the CPU"),
    ],
    ids=["waits", "draws"],
)
def test_a_rehearsal_finds_obstacles_before_any_capture(twist, reason, monkeypatch, caplog):
    """The warning is the one that torch gives on a GPU when a step waits for it."""
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda mode: None)
    monkeypatch.delattr(cuda.Recorder, "record")
    monkeypatch.setattr(graphs, "Recorder", lambda device: cuda.Recorder(torch.device("cuda")))

    def build():
        return Line(lambda values: (twist(), values)[1])

    assert_same(regression(build, Session(graphs=True)), regression(Line, Session()))
    assert reason in caplog.text


class HostTraffic(TorchDispatchMode):
    """Notes the operations that would make the CPU wait for a GPU, for which `meta` stands in."""

    def __init__(self):
        super().__init__()
        self.waits, self.operations = set(), 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket
        # `meta` has no fused Adam for a rate that is a tensor.
        result = None if name is aten._fused_adam_ else operation(*args, **kwargs or {})
        self.operations += 1
        devices = {tensor.device.type for tensor in tensors(args, kwargs, result)}
        in_background = (kwargs or {}).get("non_blocking") or (name is aten.copy_ and any(args[2:]))
        copies = devices == {"cpu", "meta"} and name is not aten.empty_like
        if name in READS_VALUES or (copies and not in_background):
            self.waits.add(name)
        return result


class StepsDoneError(Exception):
    pass


def traffic_of(train, stepper, monkeypatch, **settings):
    """The device `meta` holds no numbers, so the training reports none, and is stopped early."""
    traffic, steps, step = HostTraffic(), itertools.count(1), stepper.step

    def watched(*arguments):
        if next(steps) == 3:
            raise StepsDoneError
        with traffic:
            return step(*arguments)

    monkeypatch.setattr(stepper, "step", watched)
    monkeypatch.setattr("iclops.training.progress.Progress.trained", lambda *arguments: None)
    with pytest.raises(StepsDoneError):
        train(Session("meta", None, 1e9, graphs=stepper is graphs.Replayer), **settings)
    assert traffic.operations > 20
    return traffic.waits


@trainings_but("deep")
@pytest.mark.parametrize(("stepper", "optimiser"), [(Trainer, "adam"), (graphs.Replayer, "muon")])
def test_no_step_waits_for_the_device(train, stepper, optimiser, monkeypatch):
    if train is TRAININGS["two_sided"]:  # it never replays
        stepper = Trainer
    assert not traffic_of(train, stepper, monkeypatch, optimiser=optimiser)


def test_the_deep_model_waits_only_for_its_eigenvalues(monkeypatch):
    assert traffic_of(TRAININGS["deep"], Trainer, monkeypatch) == {aten._linalg_eigh}
