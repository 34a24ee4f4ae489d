import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from iclops.core.errors import IclopsError
from iclops.operators.baselines import regression
from iclops.operators.batch import Batch
from iclops.operators.layout import Layout
from iclops.operators.rollouts import roll_out
from iclops.operators.tasks import Tasks
from iclops.operators.test_set import OperatorTests, Protocol, stepping
from iclops.operators.test_set import TestPart as Part
from scoring import scored


def last_frame(inputs, outputs, query):
    return query


def scores(predict, tasks, lengths, rollout=None, channels=1):
    grid = tasks.inputs.shape[2 : tasks.inputs.ndim - (channels > 1)]
    layout = Layout(grid, channels, channels, evolves=tasks.frames is not None)
    test = OperatorTests([Part(tasks, layout)], Protocol(max(lengths), rollout))
    predictor = stepping(lambda batch: predict(batch.inputs, batch.outputs, batch.query))
    found = scored("operators", {"some": predictor}, test, lengths)
    return {(s.metric, s.group, s.prompt_length, s.horizon): s.estimate.value for s in found}


def test_the_metrics_follow_their_definitions_and_all_is_the_mean_of_the_groups(rng):
    inputs, outputs = rng.standard_normal((2, 6, 7, 5))
    outputs *= np.arange(1, 7)[:, None, None]
    found = scores(last_frame, Tasks(inputs, outputs, np.array([*"aabbbc"])), (3,))
    error, truth = (inputs - outputs)[:2, 3:], outputs[:2, 3:]
    ratios = np.linalg.norm(error, axis=2) / np.linalg.norm(truth, axis=2)
    assert found["relative_error", "a", 3, None] == pytest.approx(ratios.mean())
    assert found["relative_l1", "a", 3, None] == pytest.approx(
        abs(error).mean() / abs(truth).mean()
    )
    each = [found["relative_l1", group, 3, None] for group in "abc"]
    assert found["relative_l1", "all", 3, None] == pytest.approx(np.mean(each))


def test_a_small_channel_has_its_own_score_and_an_answer_of_zero_has_no_relative_error():
    outputs = np.ones((3, 2, 4, 3)) * [100, 1, 0]
    outputs[0] = 0
    found = scores(last_frame, Tasks.of_pairs(outputs * [1, 2, 1], outputs), (1,), None, 3)
    errors = {key[1]: value for key, value in found.items() if key[0] == "relative_error"}
    assert errors == pytest.approx({"all": 0.01, "channel-1": 0, "channel-2": 1}, rel=1e-3)


def test_a_rollout_starts_from_the_prompts_last_frame_and_is_fed_its_own_predictions():
    frames, seen = np.arange(10.0).reshape(1, 10, 1).repeat(2, axis=0), set()

    def add_half(inputs, outputs, query):
        seen.add((*inputs[0, :, 0], outputs[0, -1, 0]))
        return query + 0.5

    found = scores(add_half, Tasks.of_frames(frames), (1, 3), rollout=4)
    assert seen == {(2, 3), (0, 1, 2, 3)}
    for length, step in [(1, 1), (3, 1), (3, 4)]:
        assert found["relative_error", "all", length, step] == pytest.approx(step / 2 / (3 + step))


def test_a_rollout_that_blows_up_says_when():
    with pytest.raises(IclopsError, match="blew up at step 3 of 9: a value reaches 1e"):
        roll_out(lambda frame: 10 * frame, np.ones((1, 1, 4)), 9, limit=500)
    with pytest.raises(IclopsError, match="blew up at step 4 of 9: a value is not finite"):
        roll_out(lambda frame: 1e100 * frame, np.ones((1, 1, 4)), 9, limit=np.inf)


def test_the_nearest_pair_gives_its_output(rng):
    inputs, outputs = rng.standard_normal((2, 3, 5, 4, 2))
    predicted = regression.nearest_pair(inputs, outputs, inputs[:, [4, 1]] + 0.01)
    np.testing.assert_array_equal(predicted, outputs[:, [4, 1]])


def test_kernel_ridge_agrees_with_scipy(rng):
    inputs, outputs, query = rng.standard_normal((3, 1, 6, 4))
    width = 2 * np.sqrt(np.square(inputs).sum(axis=2).mean())
    theirs = RBFInterpolator(
        inputs[0],
        outputs[0],
        smoothing=0.1 / 4,
        kernel="gaussian",
        epsilon=0.5**0.5 / width,
        degree=0,
    )
    ours = regression.KernelRidge(2, 0.1, False)(inputs, outputs, query)
    np.testing.assert_allclose(ours[0], theirs(query[0]), atol=1e-10)


def test_tuned_kernel_ridge_is_nearly_exact_on_an_affine_map(rng):
    x = rng.standard_normal((20, 9, 3))
    y = x @ rng.standard_normal((20, 3, 3)) + 5
    tuned = regression.tuned_kernel_ridge(
        Batch(Layout((3,)), x[:9, :6], y[:9, :6], x[:9, 6:], y[:9, 6:])
    )
    np.testing.assert_allclose(tuned(x[9:, :6], y[9:, :6], x[9:, 6:]), y[9:, 6:], atol=0.02)
