"""Small recordings of fields, whose next frame is known."""

import numpy as np
import xarray as xr

from support import tiny_operators

BRIEFLY = {"steps": 4, "batch": 2, "prompt_length": 2}
ALONE = {"tasks": 3, "prompt_length": 2, "rollout": 2, "without": ["no_prompt"]}


def waves(count, grid, frames=8, seed=0):
    """A plane wave that drifts at a speed of its own in each task."""
    rng = np.random.default_rng(seed)
    phase = sum(np.meshgrid(*(np.arange(n) * 2 * np.pi / n for n in grid), indexing="ij"))
    speed, start = rng.uniform(0.2, 0.6, (2, count, 1))
    return np.sin(np.add.outer(9 * start + speed * np.arange(frames), phase))


def save_sea(path, on_land=np.nan, count=30):
    """Each step adds `gain` times a random `wind` to the height, which no frame foretells."""
    rng = np.random.default_rng(0)
    wind, gain = rng.standard_normal((count, 8, 1, 1)), rng.uniform(0.9, 1.1, count)
    land = np.zeros((8, 6), bool)
    land[:3, :2] = True
    wind = np.sign(wind) * np.ones(land.shape)
    height = (gain[:, None, None, None] * wind).cumsum(1) - gain[:, None, None, None] * wind
    height = height + waves(count, land.shape, 1)
    dims = "run", "time", "lat", "lon"
    fields = {"height": height, "heat": 2 * height + 5, "wind": wind}
    data = {name: (dims, np.where(land, on_land, each)) for name, each in fields.items()}
    xr.Dataset(data | {"gain": ("run", gain), "land": (dims[2:], land)}).to_netcdf(
        path, engine="h5netcdf"
    )


def sea(name="sea", path="sea.nc", **changes):
    tasks = {"family": "recorded", "path": path, "frames": ["height", "heat"], "mask": "land"}
    tasks |= {"parameters": "gain", "forcing": "wind"}
    return tiny_operators(name, **{"tasks": tasks, "train": BRIEFLY, "test": ALONE} | changes)


def save_buoys(path):
    places = np.random.default_rng(0).random((60, 2))
    speed = np.linspace(0.2, 0.6, 20)[np.random.default_rng(1).permutation(20), None, None]
    np.savez(
        path, u=np.sin(places @ [2, 1] + speed * np.arange(8)[:, None] + 30 * speed), xy=places
    )


def buoys(name="buoys", **changes):
    tasks = {
        "family": "recorded",
        "path": "buoys.npz",
        "coordinates": "xy",
        "axes": ["task", "time", "x"],
    }
    return tiny_operators(name, **{"tasks": tasks, "train": BRIEFLY, "test": ALONE} | changes)


def save_cube(path):
    dims = "run", "time", "z", "y", "x"
    xr.Dataset({"u": (dims, waves(8, (4, 6, 8)))}).to_netcdf(path, engine="h5netcdf")


def cube(name="cube", **changes):
    tasks = {"family": "recorded", "path": "cube.nc", "periodic": True}
    return tiny_operators(name, **{"tasks": tasks, "train": BRIEFLY, "test": ALONE} | changes)
