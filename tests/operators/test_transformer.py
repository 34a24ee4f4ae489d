import numpy as np
import pytest
import torch

from iclops.operators.batch import Batch
from iclops.operators.layout import Layout
from iclops.operators.model import OperatorModel
from iclops.operators.models._affine import affine_guess
from iclops.operators.models._patches import Patches
from iclops.operators.predicting import NetworkPredictor, network_of
from iclops.operators.settings import OperatorTraining, Part, TrainingTasks
from iclops.operators.tasks import Tasks
from iclops.operators.training import Prompter, train_operator
from iclops.training.loop import Session
from iclops.training.networks import seeded

LAYOUTS = {
    "periodic frames": Layout((20,), periodic=True, evolves=True),
    "uneven pairs": Layout((13,), 2, 3),
    "2-D frames": Layout((9, 6), 2, 2, evolves=True),
    "2-D pairs": Layout((8, 8), periodic=True),
    "a system": Layout((), 3, 3),
    "one unknown": Layout((), 1, 1),
}
every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def predictor(layout, sees_pairs=True):
    """With random weights throughout, since the last layer starts at 0."""

    def build():
        model = OperatorModel.resolve({"width": 16, "layers": 2})
        network = network_of(model, layout, sees_pairs)
        for name, weight in network.named_parameters():
            if not weight.any() and "places" not in name:
                torch.nn.init.normal_(weight, std=0.3)
        return network.eval()

    def predict(*arrays):
        return NetworkPredictor(predict.network, layout)(Batch(layout, *arrays))

    predict.network = seeded(build, 0)
    return predict


def prompt(rng, layout, pairs=4):
    shapes = [(pairs, *layout.input_shape), (pairs, *layout.output_shape), (3, *layout.input_shape)]
    return [rng.standard_normal((2, *shape)) for shape in shapes]


@every_layout
@pytest.mark.parametrize("pairs", [1, 4, 30])
def test_pairs_count_but_neither_their_order_nor_the_other_queries(rng, layout, pairs):
    predict, (inputs, outputs, query) = predictor(layout), prompt(rng, layout, pairs)
    answer, order = predict(inputs, outputs, query), rng.permutation(pairs)
    assert answer.shape == (2, 3, *layout.output_shape)
    shuffled = predict(inputs[:, order], outputs[:, order], query)
    np.testing.assert_allclose(shuffled, answer, atol=1e-3)
    alone = predict(inputs[1:], outputs[1:], query[1:, 2:])
    np.testing.assert_allclose(alone, answer[1:, 2:], atol=1e-3)
    outputs[:, 0] += 10
    assert np.abs(predict(inputs, outputs, query) - answer).max() > 5e-3


@every_layout
def test_no_prompt_reads_the_query_alone(rng, layout):
    predict, (inputs, outputs, query) = predictor(layout, False), prompt(rng, layout)
    predict.network.calibrate(*(torch.tensor(a, dtype=torch.float32) for a in (inputs, outputs)))
    answer = predict(inputs, outputs, query)
    np.testing.assert_array_equal(predict(*prompt(rng, layout)[:2], query), answer)
    assert np.abs(answer[:, 0] - answer[:, 1]).max() > 0.01


@pytest.mark.parametrize("unit", [1e-22, 1e22])
def test_frames_may_have_any_units_and_any_place_on_a_periodic_grid(rng, unit):
    layout = LAYOUTS["periodic frames"]
    predict, arrays = predictor(layout), prompt(rng, layout)
    moved = predict(*(np.roll(unit * (array + 7), 5, axis=2) for array in arrays))
    np.testing.assert_allclose(moved / unit - 7, np.roll(predict(*arrays), 5, axis=2), atol=1e-3)


@every_layout
def test_a_prompt_of_constants_or_of_one_pair_twice_gives_finite_answers(rng, layout):
    inputs, outputs, query = prompt(rng, layout)
    assert np.isfinite(predictor(layout)(0 * inputs, 0 * outputs, 0 * query)).all()
    assert np.isfinite(predictor(layout)(inputs[:, [0, 0]], outputs[:, [0, 0]], query)).all()


def test_the_affine_guess_is_exact_within_the_prompts_span_and_never_sees_its_own_answer(rng):
    inputs = torch.tensor(rng.standard_normal((2, 10, 3, 1)), dtype=torch.float32)
    outputs = 2 * inputs.flip(2) + 5
    np.testing.assert_allclose(affine_guess(inputs, outputs[:, :8]).output, outputs, atol=1e-2)
    guess = affine_guess(inputs[:, :3], outputs[:, :3])
    as_query = affine_guess(inputs[:, :3], outputs[:, :2])
    np.testing.assert_allclose(guess.output[:, 2], as_query.output[:, 2], atol=1e-4)
    np.testing.assert_allclose(guess.miss, 2 * guess.remainder.flip(2), atol=1e-4)


def test_the_loss_weighs_channels_alike_whatever_their_units(rng):
    frames, settings = rng.standard_normal((5, 9, 8, 2), np.float32), OperatorTraining(steps=3)
    model, layout = OperatorModel.resolve({"width": 8, "layers": 1}), Layout((8,), 2, 2, True, True)
    first, second = (
        train_operator(
            model,
            TrainingTasks([Part(Tasks.of_frames(each), layout)], layout, settings, 0, None),
            Session(),
        ).history
        for each in (
            frames + np.float32([0, 5]),
            (frames + np.float32([0, 5])) * np.float32([1e20, 1]),
        )
    )
    np.testing.assert_allclose(first, second, rtol=1e-4)


def test_patches_cut_a_function_up_and_put_it_together_again():
    patches = Patches(Layout((9, 6)), 4)
    x, y = np.meshgrid(np.arange(9.0), np.arange(6.0), indexing="ij")
    function = torch.tensor(x**2 + 3 * y).reshape(-1, 1)
    inner = patches.windows(function).view(-1, 6, 6)[:, 1:-1, 1:-1]
    np.testing.assert_array_equal(patches.joined(inner.flatten(1)), function)
    expected = np.stack([4 * x.clip(1, 7), 0 * x + 6, 0 * x + 2, 0 * x], axis=-1)
    np.testing.assert_array_equal(patches.differences(function), expected.reshape(-1, 4))


@pytest.mark.parametrize(("evolves", "gap"), [(False, False), (True, False), (True, True)])
def test_a_training_prompt_is_of_one_task_and_never_holds_an_answer(rng, evolves, gap):
    numbered = np.arange(6 * 12, dtype=np.float32).reshape(6, 12, 1).repeat(4, axis=2)
    tasks = Tasks.of_frames(numbered) if evolves else Tasks.of_pairs(numbered, numbered + 1)
    prompter = Prompter(tasks, np.array([1, 4]), Layout((4,), evolves=evolves), ())
    batch = prompter.draw(rng, 200, 4, 3, gap)
    inputs, outputs, query, truth = (torch.tensor(each[..., 0]) for each in batch[1:5])
    assert not evolves or (query[:, 0] == outputs[:, -1]).all() != gap
    assert (outputs == inputs + 1).all()
    assert (truth == query + 1).all()
    assert {*(torch.cat([inputs, query], 1) // 12).sum(1).tolist()} == {7, 28}
    assert not (query[:, None] == inputs[..., None]).any()
    assert not evolves or (truth.amin(1) > outputs.amax(1)).all()


def test_a_symmetry_moves_inputs_and_outputs_alike(rng):
    values = np.tile(np.arange(1.0, 4.0, dtype=np.float32), (1, 5, 1))
    symmetries = "shift", "reflect", "negate"
    tasks = Tasks.of_pairs(values, 2 * values, mask=np.zeros((1, 1, 3), bool), conditions=values)
    batch = Prompter(tasks, np.array([0]), Layout((3,)), symmetries).draw(rng, 200, 2, 2)
    assert (batch.conditions[:, :2] == abs(batch.inputs)).all()
    assert (batch.outputs == 2 * batch.inputs).all()
    assert (batch.truth == 2 * batch.inputs).all()
    assert len(np.unique(batch.inputs[:, 0], axis=0)) == 12
