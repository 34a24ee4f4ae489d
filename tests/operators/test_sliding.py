"""The networks whose window slides, and the losses that train them."""

import numpy as np
import pytest
import torch

from iclops.operators.batch import Batch
from iclops.operators.layout import Layout
from iclops.operators.losses import OperatorLoss, minibatch_of
from iclops.operators.model import OperatorModel
from iclops.operators.predicting import NetworkPredictor, answer_of, as_tensors, network_of
from iclops.operators.rollouts import Rolling
from iclops.operators.settings import OperatorTraining, Part, TrainingTasks
from iclops.operators.tasks import Tasks
from iclops.operators.training import train_operator
from iclops.training.loop import Session
from iclops.training.networks import seeded

LAYOUTS = {
    "line": Layout((18,), periodic=True, evolves=True),
    "walls": Layout((10, 7), 2, 2, evolves=True),
    "cube": Layout((6, 4, 5), periodic=True, evolves=True),
    "told": Layout((8, 8), periodic=True, evolves=True, conditions=("a", "b"), masked=True),
}
every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
both = pytest.mark.parametrize("architecture", ["transformer", "fno"])


def network(layout, architecture="transformer", sees_pairs=True, is_trained=True):
    def build():
        settings = {"architecture": architecture, "width": 8, "layers": 2, "slides": True}
        found = network_of(OperatorModel.resolve(settings), layout, sees_pairs)
        for weight in found.parameters() if is_trained else ():
            if not weight.any():
                torch.nn.init.normal_(weight, std=0.03)
        return found.eval()

    return seeded(build, 0)


def batch_of(rng, layout, pairs, queries):
    count, known = pairs + queries, {}
    frames = rng.standard_normal((2, count + 1, *layout.input_shape)).cumsum(1)
    if layout.conditions:
        known["conditions"] = rng.standard_normal((2, count, *layout.grid, 2))
        known["mask"] = rng.random((2, 1, *layout.grid)) < 0.2
    tasks = Tasks.of_frames(frames, **known)
    return tasks.batch(layout, np.arange(2)[:, None], np.arange(count)[None], pairs)


@every_layout
def test_one_pass_answers_each_frame_as_a_window_that_ends_there_would(rng, layout):
    """A pair weighs in each frame's unit, so the two agree nearly and not exactly."""
    net, batch = network(layout), batch_of(rng, layout, 1, 4)
    whole = answer_of(net, layout, as_tensors(batch)).detach().numpy()
    later = batch._replace(query=batch.query.copy())
    later.query[:, 3] *= 2
    changed = answer_of(net, layout, as_tensors(later)).detach().numpy()
    np.testing.assert_allclose(changed[:, :3], whole[:, :3], atol=1e-4)
    inputs = np.concatenate([batch.inputs, batch.query[:, :3]], 1)
    outputs = np.concatenate([batch.outputs, batch.truth[:, :3]], 1)
    window = batch._replace(inputs=inputs, outputs=outputs, query=batch.query[:, 3:])
    alone = NetworkPredictor(net, layout)(window)
    assert np.abs(alone - whole[:, 3:]).max() < 0.02 * np.abs(alone - window.query).max()
    with_gradients = answer_of(net, layout, as_tensors(window)).detach().numpy()
    np.testing.assert_allclose(alone, with_gradients, atol=1e-4)


@both
@every_layout
@pytest.mark.parametrize("unit", [1e-22, 1e22])
def test_frames_may_have_any_units(rng, layout, architecture, unit):
    predict, batch = (
        NetworkPredictor(network(layout, architecture), layout),
        batch_of(rng, layout, 3, 1),
    )
    moved = predict(batch.with_values(lambda each: unit * (each + 7)))
    assert np.abs(predict(batch) - batch.query).max() > 0.01
    np.testing.assert_allclose(moved / unit - 7, predict(batch), atol=2e-3)


@both
def test_untrained_it_repeats_the_last_frame_and_constant_frames_stay(rng, architecture):
    layout, batch = LAYOUTS["walls"], batch_of(rng, LAYOUTS["walls"], 3, 1)
    untrained = NetworkPredictor(network(layout, architecture, is_trained=False), layout)
    np.testing.assert_allclose(untrained(batch), batch.query, atol=1e-6)
    still = batch.with_values(lambda each: 0 * each + [0, 5])
    trained = NetworkPredictor(network(layout, architecture), layout)
    np.testing.assert_array_equal(trained(still), still.query)


@both
def test_the_history_and_each_condition_count(rng, architecture):
    layout = LAYOUTS["told"]
    predict, batch = (
        NetworkPredictor(network(layout, architecture), layout),
        batch_of(rng, layout, 2, 1),
    )
    for other in (
        batch._replace(inputs=2 * batch.inputs),
        batch._replace(conditions=batch.conditions + np.array([0, 1])),
    ):
        assert np.abs(predict(other) - predict(batch)).max() > 1e-4


def test_no_prompt_learns_nothing_from_the_queries_before(rng):
    layout = LAYOUTS["line"]
    net, batch = network(layout, sees_pairs=False), as_tensors(batch_of(rng, layout, 1, 3))
    net.calibrate(batch.inputs, batch.outputs)
    alone = answer_of(net, layout, batch.of_queries(2, 3))
    torch.testing.assert_close(answer_of(net, layout, batch)[:, 2:], alone)


@pytest.mark.parametrize(("slides", "oldest"), [(False, [0, 0, 0]), (True, [0, 1, 2])])
def test_a_rollout_gives_each_step_its_own_window_and_forcing(slides, oldest):
    frames, seen = np.arange(3.0).reshape(1, 3, 1), []

    def step(batch):
        seen.append(
            (batch.inputs[0, 0, 0], batch.conditions[0, 0, 0, 0], batch.conditions[0, -1, 0, 0])
        )
        return batch.query + 1

    times = np.arange(5.0).reshape(1, 5, 1, 1)
    batch = Batch(
        Layout((1,), evolves=True), frames[:, :2], frames[:, 1:], frames[:, 2:], None, times
    )
    assert Rolling(step, slides)(batch._replace(steps=3)).ravel().tolist() == [3, 4, 5]
    assert seen == list(zip(oldest, oldest, [2, 3, 4], strict=True))


@both
@pytest.mark.parametrize("is_trained", [False, True])
def test_a_loss_over_several_steps_is_that_of_the_rollout(rng, architecture, is_trained):
    layout = LAYOUTS["told"]
    net, batch = network(layout, architecture, is_trained=is_trained), batch_of(rng, layout, 1, 3)
    minibatch = minibatch_of(as_tensors(batch))
    loss = OperatorLoss(layout, 3, True)(net, minibatch)
    future = Rolling(NetworkPredictor(net, layout), True)(
        batch._replace(query=batch.query[:, :1], steps=3)
    )
    errors = np.linalg.norm(((future - batch.truth) * ~batch.mask[:, :1]).reshape(2, 3, -1), axis=2)
    assert loss.item() == pytest.approx(
        np.sqrt(errors / minibatch.sizes.numpy() + 1e-4).mean(), rel=1e-4
    )
    loss.backward()
    assert all(w.grad.isfinite().all() for w in net.parameters() if w.grad is not None)


def test_a_condition_that_one_part_lacks_is_scaled_by_the_parts_that_have_it(rng):
    layout, frames = LAYOUTS["line"], rng.standard_normal((4, 5, 18), np.float32)
    told = layout._replace(conditions=("heat",))
    heat = 300 + rng.standard_normal((4, 5, 18, 1), np.float32)
    parts = [
        Part(Tasks.of_frames(frames), layout),
        Part(Tasks.of_frames(frames, conditions=heat), told),
    ]
    training = TrainingTasks(parts, told, OperatorTraining(steps=4, prompt_length=2), 0, None)
    model = OperatorModel.resolve({"width": 8, "layers": 1, "slides": True})
    weights = train_operator(model, training, Session()).weights
    np.testing.assert_allclose(
        [weights["known.mean"], weights["known.spread"]], [[300], [1]], atol=0.2
    )


def test_a_model_of_more_channels_and_conditions_takes_a_part_with_fewer(rng):
    built = LAYOUTS["told"]._replace(input_channels=2, output_channels=2)
    part = Layout((12, 8), periodic=True, evolves=True, conditions=("b",))
    batch = batch_of(rng, part._replace(conditions=()), 2, 1)
    b = rng.standard_normal((2, 3, 12, 8, 1))
    predict = NetworkPredictor(network(built), built)
    whole = batch.with_values(lambda each: np.stack([each, 0 * each], -1))._replace(
        layout=built._replace(grid=part.grid), conditions=np.concatenate([np.nan * b, b], -1)
    )
    answer = predict(batch._replace(layout=part, conditions=b))
    np.testing.assert_allclose(answer, predict(whole)[..., 0], atol=1e-6)
