"""Functions keep their values on another grid, and between scattered points and a grid."""

import numpy as np
import pytest

from iclops.operators.batch import Batch
from iclops.operators.equations.icon import scattered_pairs
from iclops.operators.family import Operators
from iclops.operators.layout import Layout
from iclops.operators.resampling import gridded_tasks, on_grid, resampled


def wave(places):
    return np.sin(2 * np.pi * places + 1).prod(axis=-1)


def nodes(*lines):
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1)


@pytest.mark.parametrize("periodic", [False, True])
def test_resampling_converges_at_the_fourth_order(periodic):
    def values(size):
        line = (np.arange(size) + 0.5) / size if periodic else np.linspace(0, 1, size)
        return wave(nodes(line, line))[None, None]

    coarse, fine = (
        abs(resampled(values(n), (50, 50), periodic) - values(50)).max() for n in (12, 24)
    )
    assert fine < coarse / 12 < 1e-3


@pytest.mark.parametrize(
    ("directions", "points", "error"), [(1, 60, 1e-3), (2, 900, 0.01), (3, 1500, 0.1)]
)
def test_scattered_points_reach_a_grid_and_come_back_whatever_the_mask_hides(
    rng, directions, points, error
):
    places, mask = rng.random((1, 1, points, directions)), rng.random((1, 1, points)) < 0.1
    layout = Layout((points,), masked=True, box=((0, 1),) * directions)
    values = np.where(mask, 1e6, wave(places))
    known = {"mask": mask.repeat(2, 1), "coordinates": places.repeat(2, 1)}
    batch, back = on_grid(Batch(layout, values, 2 * values, values, **known))
    exact = wave(nodes(*(np.linspace(0, 1, size) for size in batch.layout.grid)))
    assert abs(batch.outputs[0, 0] / 2 - exact).mean() < error
    assert abs(back(exact[None, None]) - values)[~mask].mean() < error


@pytest.mark.parametrize("is_lattice", [False, True])
def test_a_long_domain_and_a_stretched_lattice_keep_a_plane(rng, is_lattice):
    lattice = nodes(np.linspace(0, 1, 100), np.linspace(0, 1, 6)).reshape(-1, 2)
    places = lattice if is_lattice else rng.random((600, 2)) * [20, 1]
    layout = Layout((600,), box=((0, 1 if is_lattice else 20), (0, 1)))
    values, told = (places @ [1, 2])[None, None], np.tile(places, (1, 2, 1, 1))
    batch, back = on_grid(Batch(layout, values, values, values, coordinates=told))
    np.testing.assert_allclose(back(batch.query), values, atol=1e-6)


def test_scattered_frames_that_do_not_change_come_back_exactly(rng):
    frames, places = rng.standard_normal((1, 1, 40)), rng.random((1, 1, 40, 2)).repeat(2, 1)
    layout = Layout((40,), evolves=True, box=((0, 1),) * 2)
    batch, back = on_grid(Batch(layout, frames, frames, frames, coordinates=places))
    np.testing.assert_allclose(back(batch.query + 1), frames + 1)
    assert np.isnan(back(batch.query * np.nan)).all()


def test_icons_pairs_have_41_to_50_points_of_their_own_and_obey_their_equation(rng):
    inputs, outputs, places, mask = scattered_pairs(rng, 9, 40, 5)
    assert set((~mask).sum(axis=2).ravel()) == set(range(41, 51))
    assert len(np.unique(places.reshape(200, -1), axis=0)) == 200
    assert len(np.unique(places)) == 100
    assert not inputs[mask].any()
    assert not outputs[mask].any()
    family = Operators.resolve({"family": "icon_suite", "types": 9, "scattered": True})
    tasks = gridded_tasks(family.tasks("test", 0, 5, 3), family.layout, family.layout.gridded())
    bend, source = np.diff(tasks.outputs, 2) / 0.02**2, tasks.inputs[:, :, 1:-1, 0]
    assert abs(bend - source).mean() < 0.01 * abs(source).mean()
