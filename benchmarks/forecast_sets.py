"""Trajectories to forecast, nearly all from other people's solvers.

Each set is made once and cached, and `load` then needs only NumPy. The solvers are exponax and
APEBench (Koehler et al.), py-pde (Zwicker) and SciPy.
"""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator

from benchmarks.forecast_equations import (
    Drawn,
    coupled_case,
    is_resolved,
    is_resolved_2d,
    outside_case,
    smooth_case,
    vorticity_case,
    walls_2d_case,
    walls_case,
    zebra_task,
)
from benchmarks.forecast_solvers import (
    Solve,
    exact_frames,
    wavenumbers_of,
)

FOLDER = Path("results/forecast-sets")
SPLITS = ("validation", "test")
_PROMPT, _STEPS = 6, 10


class UnavailableError(Exception):
    """The set cannot be made here; the message says what it takes."""


@dataclass(frozen=True)
class Cases:
    frames: np.ndarray
    """The prompts: (cases, count, grid…[, channels])."""
    truth: np.ndarray
    """What follows, without noise: (cases, steps, grid…[, channels])."""
    labels: np.ndarray
    start: np.ndarray | None = None
    """The first frames of other trajectories, where the truth follows those."""


@dataclass(frozen=True)
class Set:
    make: Callable[[str, str], Cases]
    """From the set's name and a split."""
    score: Literal["steps", "geometric", "together"] = "steps"
    """Relative L² errors: at the first and the last step; the geometric mean over the steps of the
    mean over cases; or over all steps together."""
    published: str = ""
    """In percent."""
    splits: tuple[str, ...] = SPLITS


def _rng(name: str, split: str, case: int = 0) -> Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), SPLITS.index(split), case])


def _cut(frames: np.ndarray, labels: list[str], count: int = _PROMPT) -> Cases:
    return Cases(frames[:, :count], frames[:, count:], np.array(labels))


def _drawn(
    draw: Callable[[Generator, int], Drawn], sizes: tuple[int, int] = (12, 30), count: int = _PROMPT
) -> Callable[[str, str], Cases]:
    def make(name: str, split: str) -> Cases:
        cases = [draw(_rng(name, split, i), i) for i in range(sizes[SPLITS.index(split)])]
        return _cut(np.array([u for _, u in cases]), [label for label, _ in cases], count)

    return make


def _noisy(share: float, name: str, split: str) -> Cases:
    clean = load(name.removesuffix("-noisy"), split)
    rng = _rng(name, split)
    frames = [u + share * u.std() * rng.standard_normal(u.shape) for u in clean.frames]
    return replace(clean, frames=np.array(frames))


def _chop(name: str, split: str) -> Cases:
    """The fluxes that CHOP is scored on, by our own WENO solver."""
    from iclops.operators.families.conservation_law import ConservationLaw

    flux, count = name.removeprefix("chop-"), 50 if split == "test" else 12
    tasks = ConservationLaw(family="conservation_law", flux=flux).tasks(split, 0, count, 15)
    return _cut(np.asarray(tasks.frames), [flux] * count)


def _recorded(name: str, split: str) -> Cases:
    """`KdV` and `burgers_shock` are by Raissi et al., and the others by PySINDy's authors."""
    from scipy.io import loadmat

    path = Path(os.getenv("ICLOPS_DATA", "")).expanduser() / "trajectories" / f"{name}.mat"
    if not path.is_file():
        raise UnavailableError(f"set ICLOPS_DATA to a folder with trajectories/{name}.mat")
    arrays = loadmat(path)
    return _cut(arrays.get("uu", arrays.get("usol")).real.T[None, :76:5], [name])


def _apebench(scenario: str, axes: int, name: str, split: str) -> Cases:
    """APEBench's own data (Koehler et al., arXiv 2411.00180), in its own single precision."""
    import apebench
    import jax

    with jax.enable_x64(False):
        source = apebench.scenarios.scenario_dict[scenario](
            num_spatial_dims=axes,
            num_train_samples=12 if axes == 1 else 1,
            num_test_samples=30 if axes == 1 else 3,
            train_temporal_horizon=105,
            test_temporal_horizon=105,
        )
        data = source.get_test_data() if split == "test" else source.get_train_data()
    u = np.moveaxis(np.asarray(data), 2, -1)
    return _cut(u[..., 0] if u.shape[-1] == 1 else u, [scenario] * len(u))


def _splitting(speeds: tuple[float, float], spreads: tuple[float, float]) -> Callable:
    """Advection and diffusion as in Serrano et al., arXiv 2602.00884."""

    def draw(rng: Generator, case: int) -> Drawn:
        modes, k = np.arange(1, 128)[:, None], wavenumbers_of(256, 16)
        angles = modes * np.arange(256) * np.pi / 128 + rng.uniform(0, 2 * np.pi, modes.shape)
        u = (rng.standard_normal(modes.shape) / modes**3 * np.sin(angles)).sum(0)
        symbol = -1j * rng.uniform(*speeds) * k - rng.uniform(*spreads) * k**2
        label = "-".join(["advection"] * any(speeds) + ["diffusion"] * any(spreads))
        return label, exact_frames(u / u.std(), symbol, 0.1, 50)

    return _drawn(draw, count=16)


def _zebra(name: str, split: str) -> Cases:
    both = _drawn(partial(zebra_task, name.removeprefix("zebra-")), count=10)(name, split)
    return replace(both, start=both.truth[:, 0], truth=both.truth[:, 1:])


def _spaced(
    draw: Callable[[Generator, int], tuple[str, Solve]],
    resolved: Callable[[np.ndarray], bool] = lambda _: True,
) -> Callable[[Generator, int], Drawn]:
    """Space the frames so that those of the prompt differ by 5 to 25% of its spread on average."""

    def spaced(rng: Generator, case: int) -> Drawn:
        for _ in range(30):
            (label, solve), wanted, interval = draw(rng, case), rng.uniform(0.07, 0.22), 0.01
            for _ in range(6):
                u = solve(interval, _PROMPT)
                u = u - u.mean((0, 1)) if u.shape[-1] == 2 else u  # channels differ in level
                change = np.sqrt((np.diff(u, axis=0).reshape(_PROMPT - 1, -1) ** 2).mean(1))
                ratio = wanted * u.std() / change.mean()
                if not np.isfinite(ratio):
                    break
                if 0.88 < ratio < 1.4:
                    if resolved(u := solve(interval, _PROMPT + _STEPS)):
                        return label, u
                    break
                interval *= min(ratio, 30)
        raise RuntimeError(f"no resolved case of {label}")

    return spaced


def _with_noise(name: str, clean: Set, share: float) -> dict[str, Set]:
    return {name: clean, f"{name}-noisy": Set(partial(_noisy, share))}


def _ape(scenario: str, axes: int, best: float) -> Set:
    return Set(partial(_apebench, scenario, axes), "geometric", f"best network {best}")


SETS: dict[str, Set] = {
    **_with_noise("chop-sin_cos", Set(_chop, published="CHOP 2.22 / 11.6"), 0.03),
    **_with_noise("chop-tanh", Set(_chop, published="CHOP 3.13 / 19.5"), 0.03),
    **_with_noise("chop-buckley_leverett", Set(_chop, published="CHOP 9.51 / 33.4"), 0.03),
    **dict.fromkeys(
        ("KdV", "burgers_shock", "pysindy_burgers", "pysindy_ks"), Set(_recorded, splits=("test",))
    ),
    "apebench-disp": _ape("diff_disp", 1, 3),
    "apebench-burgers": _ape("diff_burgers", 1, 1.3),
    "apebench-kdv": _ape("diff_kdv", 1, 7.7),
    "apebench-ks": _ape("diff_ks", 1, 16),
    "apebench-burgers-2d": _ape("diff_burgers", 2, 5.3),
    "apebench-gray-scott-2d": _ape("phy_gs_type", 2, 5.5),
    "apebench-kolmogorov-2d": _ape("phy_kolm_flow", 2, 69),
    "splitting-both": Set(_splitting((0.01, 1), (0.01, 1)), "together", "Serrano et al. 1.5"),
    "splitting-advection": Set(_splitting((1, 3), (0, 0)), "together", "Serrano et al. 5.2"),
    "splitting-diffusion": Set(_splitting((0, 0), (1, 3)), "together", "Serrano et al. 0.2"),
    "zebra-advection": Set(_zebra, "together", "Zebra 0.79"),
    "zebra-combined": Set(_zebra, "together", "Zebra 0.96"),
    "zebra-heat": Set(_zebra, "together", "Zebra 11.5"),
    "zebra-burgers": Set(_zebra, "together", "Zebra 15.4"),
    **_with_noise("smooth", Set(_drawn(_spaced(smooth_case, is_resolved))), 0.01),
    "coupled": Set(_drawn(_spaced(coupled_case, is_resolved))),
    **_with_noise("vorticity", Set(_drawn(_spaced(vorticity_case, is_resolved_2d), (3, 5))), 0.01),
    "walls": Set(_drawn(_spaced(walls_case))),
    "walls-2d": Set(_drawn(_spaced(walls_2d_case), (3, 5))),
    "outside": Set(_drawn(_spaced(outside_case))),
}


def advice(error: ModuleNotFoundError) -> str:
    module = str(error.name).partition(".")[0]
    packages = {"pde": "py-pde"} | dict.fromkeys(("apebench", "exponax", "jax"), "apebench==0.1.1")
    return f"pip install {packages.get(module, module)}"


def load(name: str, split: str) -> Cases:
    if split not in SETS[name].splits:
        raise UnavailableError(f"it has no {split} split")
    path = FOLDER / f"{name}-{split}.npz"
    if not path.exists():
        try:
            cases = SETS[name].make(name, split)
        except ModuleNotFoundError as error:
            raise UnavailableError(advice(error)) from error
        FOLDER.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part.npz")  # so that an interruption leaves no broken cache
        np.savez(draft, **{key: array for key, array in vars(cases).items() if array is not None})
        draft.replace(path)
    with np.load(path) as arrays:
        return Cases(**arrays)
