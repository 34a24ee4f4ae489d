"""What the shipped forecaster knows of its own error, and when it refuses."""

import numpy as np
import pytest

from frames import MODEL, T, X, burgers, check, dx, errors_of, solved
from iclops.core.errors import IclopsError


def test_noise_is_filtered_out_and_bounded(rng):
    frames, errors, bounds = burgers(), [], []
    for _ in range(6):
        prompted = MODEL.condition(frames=frames[:6] + 0.01 * rng.standard_normal((6, 128)))
        errors.append(errors_of(prompted.rollout(10), frames[6:]))
        bounds.append(prompted.errors(10).bound)
    assert np.mean(errors) < 0.005  # the noise is 0.014 of the norm
    assert np.mean(np.less(errors, bounds)) > 0.8
    assert np.median(np.divide(bounds, errors)) < 10


def test_quiet_ends_are_a_guess_and_the_bound_widens_when_they_are_reached():
    plume = np.exp(-(((X - 1.5 - 0.25 * np.arange(24)[:, None]) / 0.4) ** 2))  # it leaves
    prompted = MODEL.condition(frames=plume[:6])
    bounds = prompted.errors(14).bound
    assert "a guess" in prompted.describe(False)[2]
    assert bounds[4] < 1e-3 < 0.5 < errors_of(prompted.rollout(14), plume[6:20])[-1] < bounds[-1]
    assert MODEL.condition(frames=plume[:6], ends="periodic").errors(14).bound[-1] < 1e-3


def test_a_start_that_breaks_the_ends_is_warned_of():
    prompted = MODEL.condition(frames=burgers()[:6])
    with pytest.warns(UserWarning, match="does not fit the frames' ends"):
        assert prompted.errors(2, start=np.sin(X / 2)).bound.min() >= 0.5


def test_one_soliton_does_not_tell_what_another_will_do():
    prompted = MODEL.condition(frames=np.cosh(6 * (X - 3 - 0.05 * T[:6])) ** -2)
    assert prompted.errors(5).bound.max() < 1e-3
    assert prompted.errors(5, start=2 * np.cosh(8.5 * (X - 3)) ** -2).bound[-1] > 0.2


def test_the_bound_is_honest_where_no_part_is_right():
    def rate(u, time):
        return 0.03 * dx(u, 2) - (1 + 0.6 * np.sin(X) + 0.3 * np.cos(3 * X)) * dx(u)

    frames = solved(rate, np.sin(2 * X) + np.cos(3 * X + 1), 0.08)
    prompted = check(frames, 1)
    assert prompted.errors(10).bound[-1] > 0.02


def test_a_solution_that_blows_up_is_held_and_loses_its_bound():
    frames = 1 / (1 / (1 + 0.3 * np.sin(X)) - 0.09 * T[:6])
    prompted = MODEL.condition(frames=frames)
    with pytest.warns(UserWarning, match="runs away at step 4"):
        forecast = prompted.rollout(30)
    np.testing.assert_array_equal(forecast[3:], np.tile(forecast[2], (27, 1)))
    assert np.isinf(prompted.errors(30).bound).tolist() == [False] * 3 + [True] * 27


def test_steady_growth_is_no_blow_up(rng):
    frames = 1.3**T * (np.sin(X - 0.1 * T) + np.cos(3 * (X - 0.1 * T)) + np.sin(4 * (X - 0.1 * T)))
    check(frames, 0.05, frames[:6] + 0.003 * rng.standard_normal((6, 128)))


def unrelated(rng):
    modes = rng.standard_normal((6, 65)) + 1j * rng.standard_normal((6, 65))
    return np.fft.irfft(modes * np.exp(-(np.arange(65) ** 2) / 20))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rng: np.sin(X) + 0 * T[:6], "do not change. Take"),
        (lambda rng: np.sin(X) + 0.01 * rng.standard_normal((6, 128)), "beyond their noise"),
        (lambda rng: rng.standard_normal((6, 128)), "as in noise"),
        (unrelated, "too far apart"),
    ],
)
def test_frames_that_tell_nothing_get_no_forecast_unless_forced(rng, make, message):
    prompted = MODEL.condition(frames=(frames := make(rng)))
    assert not prompted.is_useful
    with pytest.raises(IclopsError, match=f"{message}.*force"):
        prompted.rollout(5)
    assert np.abs(prompted.rollout(5, force=True)).max() < 2 * np.abs(frames).max()
