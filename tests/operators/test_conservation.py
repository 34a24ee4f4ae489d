"""The solver, against exact solutions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from iclops.core.errors import IclopsError
from iclops.operators.equations.conservation import draw_starts
from iclops.operators.equations.flux_fitting import FluxFit
from iclops.operators.equations.fluxes import Flux, draw_flux, flux_of
from iclops.operators.equations.weno import advance
from iclops.operators.family import Operators

FLUXES = {
    "sin_cos": lambda u: np.sin(u) - np.cos(u),
    "tanh": np.tanh,
    "buckley_leverett": lambda u: u**2 / (u**2 + (1 - u) ** 2),
}


def riemann(flux, left, right, speeds):
    """Osher's formula: u(x/t) makes f(u) − u·x/t extreme between the two states."""
    values = np.linspace(left, right, 4001)
    return values[(np.sign(right - left) * (flux(values) - speeds[:, None] * values)).argmin(1)]


@pytest.mark.parametrize(
    ("name", "left", "right"),
    [
        ("buckley_leverett", 1, 0),
        ("buckley_leverett", 0, 1),
        ("tanh", -2, 2),
        ("sin_cos", 2.5, -2),
        ("cubic", 1, -1),
    ],
)
def test_riemann_problems_converge_to_the_entropy_solution(rng, name, left, right):
    exact = FLUXES.get(name, lambda u: 0.5 * u**3)
    flux = draw_flux(name, rng) if name in FLUXES else flux_of(name, np.array([0.5, 0, 0]))
    errors = []
    for cells in (200, 800):
        x = (np.arange(cells) + 0.5) / cells
        start = np.where(x < 0.5, left, right).astype(float)
        near = np.abs(x - 0.5) < 0.24  # the jump at the ends has not come this far
        solved = advance(start[None], *Flux.of(flux.table, -2.5, 2.5), 0.1, 0.1 / cells)[0]
        errors.append(np.abs(solved - riemann(exact, left, right, (x - 0.5) / 0.1))[near].mean())
    assert errors[1] < 0.006 * abs(left - right)
    assert errors[1] < errors[0] / 2.5


def test_smooth_solutions_converge_at_the_fifth_order():
    def start(x):
        return 0.5 + 0.3 * np.sin(2 * np.pi * x)

    table, errors = np.array([[0, 0.5, 0, 0]]), []
    for cells in (40, 80, 160):
        x = np.arange(cells) / cells
        exact = [brentq(lambda u, at=at: u - start(at - 0.1 * u), 0, 1, xtol=1e-15) for at in x]
        errors.append(np.abs(advance(start(x)[None], table, 1, 0.1, 1e-4)[0] - exact).mean())
    assert np.log2(errors[0] / errors[2]) / 2 == pytest.approx(5, abs=0.4)


def test_one_step_is_that_of_the_textbook_formulas(rng):
    def face(a, b, c, d, e):
        guesses = np.array([2 * a - 7 * b + 11 * c, -b + 5 * c + 2 * d, 2 * c + 5 * d - e]) / 6
        bends = np.array([a - 2 * b + c, b - 2 * c + d, c - 2 * d + e])
        slopes = np.array([a - 4 * b + 3 * c, b - d, 3 * c - 4 * d + e])
        weights = [[0.1], [0.6], [0.3]] / (1e-6 + 13 / 12 * bends**2 + slopes**2 / 4) ** 2
        return (weights * guesses).sum(0) / weights.sum(0)

    def rate(u):
        plus, minus = (np.tanh(u) + u) / 2, (np.tanh(u) - u) / 2
        flow = face(*(np.roll(plus, k) for k in (2, 1, 0, -1, -2)))
        flow += face(*(np.roll(minus, k) for k in (-3, -2, -1, 0, 1)))
        return (np.roll(flow, 1) - flow) * len(u)

    u, dt = rng.uniform(-2, 2, 37), 0.01
    k2 = rate(u + dt / 2 * (k1 := rate(u)))
    k4 = rate(u + dt * (k3 := rate(u + dt / 2 * k2)))
    solved = advance(u[None], draw_flux("tanh", rng).table, 1, dt)[0]
    np.testing.assert_allclose(solved, u + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4), atol=1e-7)


@given(st.sampled_from(["cubic", *FLUXES]), st.sampled_from([0, 1]), st.integers(0, 10**6))
def test_a_trajectory_keeps_its_mass_and_its_range(flux, sharp, seed):
    family = Operators.resolve({"family": "conservation_law", "flux": flux, "sharp_share": sharp})
    (frames,) = family.tasks("train", seed, 1, 4).frames
    np.testing.assert_allclose(frames.mean(axis=1), frames[0].mean(), atol=1e-5)
    assert frames[0].min() - 0.02 < frames.min() < frames.max() < frames[0].max() + 0.02


def cubic_frames(sharp_share, scored):
    family = Operators.resolve({"family": "conservation_law", "sharp_share": sharp_share})
    return family._solved(np.random.default_rng(0), 20, 1, 4, scored).frames


def test_training_trajectories_are_within_a_thousandth_of_the_scored_ones():
    quick, fine = (cubic_frames(0, scored) for scored in (False, True))
    assert np.linalg.norm(quick - fine) < 1e-3 * np.linalg.norm(fine)


def test_a_share_of_the_training_trajectories_is_sharper_and_no_scored_one():
    plain, mixed = cubic_frames(0, scored=False), cubic_frames(0.25, scored=False)
    changed = (plain != mixed).any(axis=(1, 2))
    assert changed.sum() == 5
    jumps = [np.abs(np.diff(each[changed, -1])).max(axis=1).mean() for each in (plain, mixed)]
    assert jumps[1] > 1.2 * jumps[0]
    np.testing.assert_array_equal(cubic_frames(1, scored=True), cubic_frames(0, scored=True))


def test_starts_have_the_kernel_of_the_protocol(rng):
    starts = draw_starts(rng, 20000, 20)
    assert np.abs(starts).max() < 3
    kernel = np.exp(np.cos(2 * np.pi * np.arange(20) / 20) - 1)
    np.testing.assert_allclose(starts[:, 0] @ starts / 20000, kernel, atol=0.07)


@pytest.mark.parametrize("flux", ["cubic", "sin_cos"])
def test_the_fit_of_the_known_form_finds_the_flux(rng, flux):
    family = Operators.resolve({"family": "conservation_law", "flux": flux})
    tasks = family._solved(rng, 4, 1, 5, True)
    predicted = FluxFit(flux, 0.1)(tasks.inputs[:, :3], tasks.outputs[:, :3])(tasks.inputs[:, 3:])
    np.testing.assert_allclose(predicted, tasks.outputs[:, 3:], atol=5e-3)


def own_flux(tmp_path, text):
    (tmp_path / "mine.py").write_text(f"import numpy as np\nflux = {text}\n")
    return f"{tmp_path}/mine.py:flux"


def test_a_users_flux_gives_the_trajectories_of_the_same_built_in_one(tmp_path):
    ours, theirs = (
        Operators.resolve({"family": "conservation_law", "flux": flux})
        .tasks("test", 0, 2, 2)
        .frames
        for flux in ("tanh", own_flux(tmp_path, "lambda u: 1e6 + np.tanh(u)"))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_users_flux_may_be_random(tmp_path, rng):
    name = own_flux(tmp_path, "lambda u, source: source.uniform(1, 2) * u")
    assert 1 < min(speeds := {draw_flux(name, rng).speed for _ in range(3)}) < max(speeds) < 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("np.sqrt", "mine.py:flux is not finite at u = -3"),
        ("lambda u: np.exp(5 * u)", "mine.py:flux is unstable: .* near u = 3"),
        ("lambda u: float(u)", "mine.py:flux raised TypeError on an array"),
        ("lambda u: 1.0", "mine.py:flux must return a real number for each value"),
    ],
)
def test_a_bad_flux_is_named(tmp_path, rng, text, message):
    with pytest.raises(IclopsError, match=message):
        draw_flux(own_flux(tmp_path, text), rng)
