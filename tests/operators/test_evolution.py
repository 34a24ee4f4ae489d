"""The stepper against exact solutions, and the family that draws equations on it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.special import ive

from iclops.core.errors import IclopsError
from iclops.operators.equations.space import Line, Space
from iclops.operators.equations.stepper import Stepper
from iclops.operators.equations.terms import Term
from iclops.operators.family import Operators

U, WALLS = (0,), [(low, high) for low in ("fixed", "free") for high in ("fixed", "free")]


def solve(space, equation, start, substeps, order=4):
    """One unit of time, from a frame (channels, grid…)."""
    stepper = Stepper(space, list(equation), order)
    step = stepper.step(np.array([list(equation.values())], float), len(start), substeps)
    return space.frames(step(space.state(start)[None, None], np.zeros(1)))[0, 0]


def soliton_error(substeps, order):
    space = Space((Line(256, 50.0),))
    x, kdv = 50 * space.lines[0].places, {Term("x", (0, 0)): -3, Term("xxx", U): -1}
    before, after = (0.5 / np.cosh((x - 24 - time) / 2) ** 2 for time in (0, 1))
    return np.abs(solve(space, kdv, before[None], substeps, order)[0] - after).max()


@pytest.mark.parametrize(("order", "substeps"), [(4, 32), (2, 64)])
def test_a_soliton_converges_at_the_schemes_order(order, substeps):
    coarse, fine = soliton_error(substeps, order), soliton_error(2 * substeps, order)
    assert fine < 1e-4
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.35)


def test_burgers_follows_cole_and_hopf():
    space, viscosity, n = Space((Line(128),)), 0.2, np.arange(1, 60)[:, None]
    x = 2 * np.pi * space.lines[0].places
    weights = ive(n, 0.5 / viscosity) * np.exp(-viscosity * n**2)
    phi = ive(0, 0.5 / viscosity) + 2 * (weights * np.cos(n * x)).sum(axis=0)
    exact = 4 * viscosity * (n * weights * np.sin(n * x)).sum(axis=0) / phi
    burgers = {Term("x", (0, 0)): -0.5, Term("Δ", U): viscosity}
    np.testing.assert_allclose(solve(space, burgers, np.sin(x)[None], 100)[0], exact, atol=1e-8)


def test_a_front_follows_fishers_closed_form_between_walls():
    line = Line(801, 80.0, ("free", "free"), True)
    x, speed = 80 * line.places - 40, 5 / np.sqrt(6)
    before, after = ((1 + np.exp((x - speed * t) / np.sqrt(6))) ** -2 for t in (0, 1))
    fisher = {Term("Δ", U): 1, Term("", U): 1, Term("", (0, 0)): -1}
    np.testing.assert_allclose(solve(Space((line,)), fisher, before[None], 20)[0], after, atol=3e-5)


@pytest.mark.parametrize("on_walls", [True, False])
@pytest.mark.parametrize("walls", WALLS)
def test_heat_between_walls_is_of_second_order_in_space(walls, on_walls):
    k = 2 + 0.5 * (walls[0] != walls[1])

    def error(cells):
        line = Line(cells + on_walls, np.pi, walls, on_walls)
        values = np.array([[[3.0, -1.0]]]) * [wall == "fixed" for wall in walls]
        x = np.pi * line.places
        steady = 3 - 4 * x / np.pi if walls == ("fixed", "fixed") else values.sum()
        wave = (np.sin if walls[0] == "fixed" else np.cos)(k * x)
        space = Space((line,), values if values.any() else None)
        found = solve(space, {Term("Δ", U): 0.1}, (steady + wave)[None], 1)[0]
        return np.abs(found - steady - wave * np.exp(-0.1 * k**2)).max()

    assert error(64) < 1e-3
    assert error(32) / error(64) == pytest.approx(4, rel=0.05)


def test_growth_acts_on_the_walls_values_too():
    line = Line(201, 1.0, ("fixed", "fixed"), True)
    steady = np.cosh(2 * (line.places - 0.5))[None]  # uₓₓ = 4u
    space = Space((line,), np.full((1, 1, 2), np.cosh(1)))
    found = solve(space, {Term("Δ", U): 0.1, Term("", U): -0.4}, steady, 20)
    np.testing.assert_allclose(found, steady, atol=1e-5)


def test_a_vorticity_carries_a_tracer_with_its_own_velocity():
    """ω = sin y is steady, and is the curl of the velocity (cos y, 0)."""
    space = Space((Line(32), Line(48)))
    x, y = np.meshgrid(*(2 * np.pi * line.places for line in space.lines), indexing="ij")
    flow = {Term("", (0, own), "vortex", own): -1 for own in (0, 1)}
    found = solve(space, flow, np.array([np.sin(y), np.sin(x)]), 40)
    np.testing.assert_allclose(found, [np.sin(y), np.sin(x - np.cos(y))], atol=1e-7)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([None, *WALLS]), min_size=1, max_size=2),
    st.booleans(),
    st.integers(9, 20),
)
def test_more_points_sample_the_same_function(walls, on_walls, points):
    lines = tuple(Line(points, 1.0, each, on_walls and bool(each)) for each in walls)
    space = Space(lines)
    state = space.modes(np.random.default_rng(points).normal(size=space.shape))
    state *= space.fineness < 0.8
    fine = space.with_cells([3 * line.cells for line in lines])
    places = [slice(1 if each.walls and not each.on_walls else 0, None, 3) for each in lines]
    found = fine.values(fine.taken_from(state))[*places]
    np.testing.assert_allclose(found, space.values(state), atol=1e-12)


def family(**keys):
    return Operators.resolve({"family": "evolution", **keys})


def test_a_drawn_equation_has_the_terms_and_the_ratio_that_were_asked_for():
    sizes = {"advection": 1.0, "diffusion": 0.2}
    drawn = family(always=list(sizes), ranges=sizes, points=64).tasks("test", 0, 5, 3, twice=True)
    modes = np.fft.rfft(drawn.frames.astype(float))[..., 1:3]
    rates = np.log(modes[:, 1:] / modes[:, :-1]).mean(axis=1)
    np.testing.assert_allclose(-rates.real / np.abs(rates.imag), [[0.2, 0.4]] * 10, rtol=1e-3)
    np.testing.assert_allclose(rates[::2], rates[1::2], rtol=1e-3)  # two starts of one equation
    assert np.abs(drawn.frames[::2] - drawn.frames[1::2]).max(axis=(1, 2)).min() > 0.1


def test_noise_is_in_the_training_frames_and_not_in_the_truth():
    for split, share in (("train", 0.05), ("test", 0)):
        clean, noisy = (family(noise=n).tasks(split, 0, 6, 5).frames for n in (0, 0.05))
        found = (noisy - clean).std(axis=(1, 2)) / clean.std(axis=(1, 2))
        np.testing.assert_allclose(found, share, rtol=0.12)


def test_it_draws_channels_between_walls_in_two_dimensions():
    drawn = family(points=[32, 40], channels=2, ends="free", always="diffusion")
    frames = drawn.tasks("test", 0, 2, 2).frames
    assert frames.shape == (2, 3, 32, 40, 2)
    np.testing.assert_allclose(np.diff(frames.mean(axis=(2, 3)), axis=1), 0, atol=1e-6)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"terms": ["difusion"]}, "did you mean 'diffusion'"),
        ({"terms": ["vorticity"]}, "two numbers of points"),
        ({"always": ["dispersion"], "ends": "fixed"}, "periodic ends"),
        ({"terms": ["flux"], "ranges": {"reaction": 1}}, "not among the terms"),
        ({"change": 0}, "greater than 0"),
        ({"points": [200, 200]}, "the limit is"),
    ],
)
def test_bad_keys_are_named(keys, message):
    with pytest.raises(ValidationError, match=message):
        family(**keys)


def test_equations_that_the_grid_cannot_hold_are_refused():
    with pytest.raises(IclopsError, match="add diffusion"):
        family(always="flux", change=1, points=32).tasks("test", 0, 50, 30)
