"""The metrics of fields, against their formulas and against waves whose errors are known."""

import numpy as np
import pytest

from iclops.core import catalogue
from iclops.core.scoring import Predictor, score
from iclops.operators.layout import Layout
from iclops.operators.tasks import Tasks
from iclops.operators.test_set import Answers, OperatorTests, Protocol
from iclops.operators.test_set import TestPart as Part

X, Y = np.meshgrid(*2 * [np.arange(32) * 2 * np.pi / 32], indexing="ij")


def scores(prediction, truth, names=(), **known):
    """Both have the shape (tasks, steps, x, y, any channels)."""
    channels = len(names) or 1
    layout = Layout(truth.shape[2:4], channels, channels, True, True, names)
    tasks = Tasks.of_frames(np.concatenate([truth[:, :1], truth[:, :1], truth], 1), **known)
    test = OperatorTests([Part(tasks, layout)], Protocol(1, truth.shape[1]))
    metrics = [each for each, _ in catalogue.metrics("operators").values()]
    (found,) = score([("given", Predictor(lambda _: Answers(prediction)))], test, [1], metrics)
    return {
        (s.metric, s.group, s.horizon): s.estimate.value for s in found if s.metric != "seconds"
    }


def test_vrmse_is_the_wells_and_sees_a_channel_that_an_offset_hides(rng):
    truth = rng.standard_normal((3, 2, 6, 5, 2)) * [1, 0.01] + [0, 7]
    prediction = truth + rng.standard_normal(truth.shape) * [0.01, 0.001] + 0.001
    found = scores(prediction, truth, ("flow", "dye"))
    squares = ((prediction - truth) ** 2).mean((2, 3))
    expected = np.sqrt(squares / (truth.var((2, 3), ddof=1) + 1e-7))
    assert found["vrmse", "all", 2] == pytest.approx(expected[:, 1].mean())
    assert found["vrmse", "channel-dye", 1] == pytest.approx(expected[:, 0, 1].mean())
    assert found["vrmse", "channel-dye", 1] > 100 * found["relative_error", "channel-dye", 1]


def test_each_band_has_the_error_of_its_own_waves():
    """On 32 × 32 points the bands end at 2.8, 8 and 23 waves a side."""
    waves = np.array([np.sin(X + Y), 0.1 * np.cos(5 * Y), 0.01 * np.sin(9 * X + 9 * Y)])
    prediction = np.tensordot([1.1, 0.8, 1.6], waves, 1) + 3
    found = scores(prediction[None, None], waves.sum(0)[None, None])
    bands = [found[f"spectrum_{band}", "all", 1] for band in ("low", "mid", "high")]
    np.testing.assert_allclose(bands, [0.1, 0.2, 0.6], rtol=1e-3)
    assert found["spectrum", "all", 1] == pytest.approx(0.3, rel=1e-3)
    assert found["drift", "all", 1] == pytest.approx(3 / waves.sum(0).std(ddof=1))


def test_the_correlation_is_lost_for_good_at_its_first_fall():
    phases = np.array([[0.1, 0.6, 0.7, 0.1], [0, 0, 0, 0]])[..., None, None]
    found = scores(3 * np.sin(X + phases) + 1, np.sin(X + 0 * phases))
    assert found["correlation", "all", 3] == pytest.approx((np.cos(0.7) + 1) / 2)
    assert found["correlation_time", "all", 1] == (2 + 4) / 2


def test_a_forecast_that_diverges_has_the_worst_of_every_score_from_then_on():
    truth = np.tile(np.sin(X), (1, 3, 1, 1))
    found = scores(truth * np.array([1, np.nan, np.inf])[:, None, None] + 1e-3, truth)
    for metric in ("vrmse", "spectrum", "drift"):
        assert found[metric, "all", 1] < 0.01
        assert found[metric, "all", 2] == found[metric, "all", 3] == np.inf
    assert found["correlation_time", "all", 1] == 1


def test_masked_points_count_in_no_score(rng):
    truth, prediction = rng.standard_normal((2, 2, 2, 8, 6))
    mask = np.zeros((2, 1, 8, 6), bool)
    mask[:, :, 5:] = True
    masked = scores(np.where(mask, np.nan, prediction), np.where(mask, 1e6, truth), mask=mask)
    assert masked == pytest.approx(scores(prediction, truth, mask=mask))
    cut = scores(prediction[:, :, :5], truth[:, :, :5])
    cut = {key: value for key, value in cut.items() if "spectrum" not in key[0]}
    assert {key: masked[key] for key in cut} == pytest.approx(cut)
