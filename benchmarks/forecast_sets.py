"""Trajectories to forecast, nearly all from other people's solvers.

Each set is made once and cached, and `load` then needs only NumPy. The solvers are exponax and
APEBench (Koehler et al.), py-pde (Zwicker) and SciPy.
"""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

FOLDER = Path("results/forecast-sets")
SPLITS = ("validation", "test")
_PROMPT, _STEPS = 6, 10

Solve = Callable[[float, int], np.ndarray]
"""From the time between frames and their number, to the frames, with the start first."""
Drawn = tuple[str, np.ndarray]
"""An equation's name, and its frames."""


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


def _wavenumbers(points: int, length: float = 2 * np.pi) -> np.ndarray:
    return 2 * np.pi / length * np.arange(points // 2 + 1)


def _exact(u: np.ndarray, symbol: np.ndarray, interval: float, count: int) -> np.ndarray:
    return np.fft.irfft(np.fft.rfft(u) * np.exp(np.outer(interval * np.arange(count), symbol)))


def _splitting(speeds: tuple[float, float], spreads: tuple[float, float]) -> Callable:
    """Advection and diffusion as in Serrano et al., arXiv 2602.00884."""

    def draw(rng: Generator, case: int) -> Drawn:
        modes, k = np.arange(1, 128)[:, None], _wavenumbers(256, 16)
        angles = modes * np.arange(256) * np.pi / 128 + rng.uniform(0, 2 * np.pi, modes.shape)
        u = (rng.standard_normal(modes.shape) / modes**3 * np.sin(angles)).sum(0)
        symbol = -1j * rng.uniform(*speeds) * k - rng.uniform(*spreads) * k**2
        label = "-".join(["advection"] * any(speeds) + ["diffusion"] * any(spreads))
        return label, _exact(u / u.std(), symbol, 0.1, 50)

    return _drawn(draw, count=16)


def _integrated(rate: Callable, u: np.ndarray, times: np.ndarray, **options: Any) -> np.ndarray:
    from scipy.integrate import solve_ivp

    options = {"method": "DOP853", "rtol": 1e-10, "atol": 1e-12} | options
    solution = solve_ivp(rate, (0, times[-1]), u, t_eval=times, **options)
    assert solution.success, solution.message
    return solution.y.T


def _convected(
    u: np.ndarray,
    length: float,
    coefficients: tuple[float, float, float],
    forcing: Callable[[float], np.ndarray] | None,
    interval: float,
    count: int,
) -> np.ndarray:
    """uₜ + (a u² − b uₓ + g uₓₓ)ₓ = F, on a grid that is refined until it resolves the answer.

    The forcing gives F's lowest Fourier coefficients. This is by SciPy since exponax 0.1 drops the
    imaginary part of its ETDRK weights, which leaves it first-order where there is dispersion.
    """
    (a, b, g), times = coefficients, interval * np.arange(count)
    given = np.fft.rfft(u, norm="forward")[:21]

    def rate(t: float, v: np.ndarray) -> np.ndarray:
        k = 2 * np.pi / length * np.arange(len(v))
        turn = np.exp(1j * g * t * k**3)  # dispersion is too stiff to leave to the solver
        square = np.fft.irfft(v * turn, 3 * len(v) - 3, norm="forward") ** 2
        change = -1j * a * k * np.fft.rfft(square, norm="forward")[: len(v)]
        if forcing:
            change[:4] += forcing(t)
        return change / turn - b * k**2 * v

    for modes in (2**power for power in range(5, 14)):
        v = _integrated(rate, np.pad(given, (0, modes + 1 - len(given))), times)
        if abs(v[:, -modes // 8 :]).max() < 1e-9 * modes * abs(v).max():
            break
    v *= np.exp(1j * g * np.outer(times, _wavenumbers(2 * modes, length) ** 3))
    every = max(1, 4 * modes // len(u))
    return np.fft.irfft(v, every * len(u), norm="forward")[:, ::every]


def _zebra_task(kind: str, rng: Generator, case: int) -> Drawn:
    """Two trajectories of ten frames, after Serrano et al., arXiv 2410.03437."""

    def waves(count: int, highest: int) -> tuple[np.ndarray, np.ndarray]:
        phases = np.exp(1j * rng.uniform(0, 2 * np.pi, count))
        return rng.integers(1, highest + 1, count), rng.uniform(-0.5, 0.5, count) * phases / 2j

    def start(count: int, highest: int) -> np.ndarray:
        modes, weights = waves(count, highest)
        return np.fft.irfft((np.arange(129)[:, None] == modes) @ weights, norm="forward")

    if kind == "advection":
        symbol = -1j * rng.uniform(0, 4) * _wavenumbers(256, 128)
        return kind, np.concatenate([_exact(start(3, 5), symbol, 4.0, 10) for _ in range(2)])
    (modes, weights), frequencies = waves(5, 3), rng.uniform(-0.4, 0.4, 5)

    def forcing(t: float) -> np.ndarray:
        return (np.arange(4)[:, None] == modes) @ (weights * np.exp(1j * frequencies * t))

    if kind == "combined":
        a, b, g = rng.uniform(0, [1, 0.4, 1])
        pair = [_convected(start(5, 3), 16, (a, b, g), None, 0.4, 10) for _ in range(2)]
    else:
        a, b = 0.5 * (kind == "burgers"), _log_uniform(rng, 1e-3, 5)
        pair = [_convected(start(5, 3), 16, (a, b, 0), forcing, 0.16, 10) for _ in range(2)]
    return kind, np.concatenate(pair)


def _zebra(name: str, split: str) -> Cases:
    both = _drawn(partial(_zebra_task, name.removeprefix("zebra-")), count=10)(name, split)
    return replace(both, start=both.truth[:, 0], truth=both.truth[:, 1:])


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _field(rng: Generator, grid: tuple[int, ...], highest: int) -> np.ndarray:
    """A smooth periodic field with a mean of 0, whose greatest size is 1."""
    k = np.linalg.norm(np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in grid)), axis=0)
    weights = ((k > 0) & (k <= highest)) / np.sqrt(1 + k)
    u = np.fft.ifftn(weights * np.fft.fftn(rng.standard_normal(grid))).real
    return u / abs(u).max()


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


def _resolved(u: np.ndarray, highest: int = 56, share: float = 1e-6) -> bool:
    """Along the first axis. The highest mode lies below those that the solver's dealiasing cuts."""
    power = abs(np.fft.rfft(u, axis=1)) ** 2
    return bool(power[:, highest:].sum() < share**2 * power[:, 1:].sum())


@cache
def _compiled(build: Callable, substeps: int) -> Callable:
    import exponax as ex
    import jax

    @jax.jit  # the coefficients are arguments, so that an equation is compiled once
    def advance(u: Any, interval: float, settings: dict[str, float]) -> Any:
        step = build(dt=interval / substeps, **settings).step_fourier
        axes = tuple(range(1, u.ndim))
        spectrum = ex.repeat(step, substeps)(jax.numpy.fft.rfftn(u, axes=axes))
        return jax.numpy.fft.irfftn(spectrum, axes=axes)

    return advance


@cache
def _stepper(name: str, axes: int, points: int) -> Callable:
    import exponax as ex

    kind = getattr(ex.stepper, name, None) or getattr(ex.stepper.reaction, name)
    return partial(kind, axes, num_points=points, order=4)


def _stepped(build: Callable, u: np.ndarray, substeps: int, **settings: Any) -> Solve:
    """By exponax in double precision, from a start whose first axis holds the channels."""
    import jax

    def solve(interval: float, count: int) -> np.ndarray:
        frames = [u]
        with jax.enable_x64(True):
            while len(frames) < count:
                frames.append(np.array(_compiled(build, substeps)(frames[-1], interval, settings)))
        return np.moveaxis(np.array(frames), 1, -1).squeeze()

    return solve


def _exponax(name: str, u: np.ndarray, length: float = 2 * np.pi, **settings: float) -> Solve:
    build, substeps = _stepper(name, u.ndim, len(u)), 100 if u.ndim == 1 else 16
    return _stepped(build, u[None], substeps, domain_extent=length, **settings)


def _smooth(rng: Generator, case: int) -> tuple[str, Solve]:
    u, between = _field(rng, (256,), int(rng.integers(3, 8))), partial(_log_uniform, rng)
    match case % 8:
        case 0:
            u += rng.uniform(-0.3, 0.3)
            return "burgers", _exponax("Burgers", u, diffusivity=between(0.02, 0.15))
        case 1:
            terms = between(1, 3), 0, between(0.3, 1.5)
            return "kdv", partial(_convected, u, rng.uniform(25, 50), terms, None)
        case 2:
            form = "Conservative" * (case // 8 % 2)
            scales = {f"{order}_order_scale": between(0.7, 1.4) for order in ("second", "fourth")}
            solve = _exponax(f"KuramotoSivashinsky{form}", 2.5 * u, rng.uniform(25, 50), **scales)
            return "ks-conservative" if form else "ks", solve
        case 3:
            rates = {"diffusivity": between(0.005, 0.1), "reactivity": between(0.5, 2)}
            return "fisher-kpp", _exponax("FisherKPP", 0.4 + 0.35 * u, **rates)
        case 4:
            rates = {"diffusivity": between(0.01, 0.05), "first_order_coefficient": between(0.6, 2)}
            return "allen-cahn", _exponax("AllenCahn", u * between(0.3, 1), **rates)
        case 5:
            length, growth = rng.uniform(20, 40), between(0.2, 0.9)
            return "swift-hohenberg", _exponax("SwiftHohenberg", u, length, reactivity=growth)
        case 6:
            u = u * between(0.3, 0.8) + rng.uniform(-0.2, 0.2)
            rates = {"diffusivity": between(0.05, 0.2), "gamma": between(0.015, 0.05)}
            return "cahn-hilliard", _exponax("CahnHilliard", u, **rates)
    k = _wavenumbers(256)
    symbol = -1j * k * (rng.uniform(-1, 1) + rng.uniform(-0.05, 0.05) * k**2)
    return "advection-diffusion-dispersion", partial(_exact, u, symbol - between(0.005, 0.1) * k**2)


@cache
def _system(name: str) -> Callable:
    import exponax as ex
    import jax.numpy as jnp

    def build(dt: float, length: float, spreads: Any, a: float, b: float) -> Any:
        along = 2j * np.pi / length * np.arange(129)

        def rate(spectra: Any) -> Any:
            u, v = jnp.fft.irfft(spectra)
            if name == "shallow-water":  # depth and velocity, with a gravity of a
                return -along * jnp.fft.rfft(jnp.array([u * v, v**2 / 2 + a * u]))
            reactions = {
                "gray-scott": [a * (1 - u) - u * v**2, u * v**2 - (a + b) * v],
                "fitzhugh-nagumo": [u - u**3 - v, a * (u - b * v)],
                "brusselator": [a - (b + 1) * u + u**2 * v, b * u - u**2 * v],
            }
            return jnp.fft.rfft(jnp.array(reactions[name]))

        return ex.etdrk.ETDRK4(dt, spreads[:, None] * along**2, rate)

    return build


def _coupled(rng: Generator, case: int) -> tuple[str, Solve]:
    # The starts' levels and sizes, the length, the diffusivities, and the two parameters.
    name, levels, sizes, length, spreads, parameters = (
        ("gray-scott", (0.55, 0.25), (0.3, 0.2), 0.5, (2e-5, 1e-5), (0.035, 0.055)),
        ("fitzhugh-nagumo", (0, 0), (1, 0.4), 40, (0.5, 1), (0.2, 0.6)),
        ("brusselator", (1.2, 2), (0.5, 0.7), 20, (0.2, 0.8), (1.2, 2.4)),
        ("shallow-water", (1, 0), (0.2, 0.2), 2 * np.pi, (0, 0), (1, 0)),
    )[case % 4]
    u = np.array([x + size * _field(rng, (256,), 4) for x, size in zip(levels, sizes, strict=True)])
    (a, b), spread = parameters * rng.uniform(0.8, 1.2, 2), spreads * rng.uniform(0.6, 1.5, 2)
    return name, _stepped(_system(name), u, 100, length=length, spreads=spread, a=a, b=b)


def _vorticity(rng: Generator, case: int) -> tuple[str, Solve]:
    u, viscosity = 6 * _field(rng, (64, 64), 4), _log_uniform(rng, 0.005, 0.04)
    if case % 2:
        force = rng.uniform(0.1, 0.4)
        solve = _exponax("KolmogorovFlowVorticity", u, diffusivity=viscosity, injection_scale=force)
        return "kolmogorov", solve
    return "decaying", _exponax("NavierStokesVorticity", u, diffusivity=viscosity)


def _py_pde(rate: Callable, u: np.ndarray, walls: Any, interval: float, count: int) -> np.ndarray:
    """By py-pde on cells of the unit interval or square. The rate takes u, uₓ and Δu."""
    import pde

    grid = pde.CartesianGrid([(0, 1)] * u.ndim, u.shape)
    conditions, storage = grid.get_boundary_conditions(walls), pde.MemoryStorage()

    class Equation(pde.PDEBase):
        def evolution_rate(self, state: Any, t: float = 0) -> Any:
            slope, bend = state.gradient(conditions).data[0], state.laplace(conditions).data
            return pde.ScalarField(grid, rate(state.data, slope, bend))

    times = interval * np.arange(count)
    options = {"solver": "scipy", "backend": "numpy", "rtol": 1e-8, "atol": 1e-10}
    Equation().solve(pde.ScalarField(grid, u), times[-1], tracker=storage.tracker(times), **options)
    return np.array(storage.data)


def _on_nodes(
    rate: Callable, u: np.ndarray, fixed: tuple[bool, bool], interval: float, count: int
) -> np.ndarray:
    """By SciPy on nodes that include the ends, of which every eighth is kept."""

    def change(t: float, u: np.ndarray) -> np.ndarray:
        wide, cells = np.concatenate([u[1:2], u, u[-2:-1]]), len(u) - 1
        found = rate(u, (wide[2:] - wide[:-2]) * cells / 2, np.diff(wide, 2) * cells**2)
        found[[0, -1]] *= np.logical_not(fixed)
        return found

    times = interval * np.arange(count)
    return _integrated(change, u, times, method="LSODA", lband=1, uband=1)[:, ::8]


def _walls(rng: Generator, case: int) -> tuple[str, Solve]:
    name = ("heat", "advection-diffusion", "burgers", "fisher-kpp", "allen-cahn")[case % 5]
    flip, on_cells = bool(rng.integers(2)), case % 2 == 0
    fixed = ((True, True), (False, False), (flip, not flip))[case % 3]
    x = (np.arange(128) + 0.5) / 128 if on_cells else np.linspace(0, 1, 127 * 8 + 1)
    x = np.concatenate([[0, 1], x])  # the first two give the walls' values
    modes = np.arange(1, 7) - (fixed[0] != fixed[1]) / 2
    waves = (np.sin if fixed[0] else np.cos)(np.pi * np.outer(x, modes))
    u = waves @ (rng.standard_normal(6) / np.arange(1, 7) ** 0.5)
    u /= abs(u).max()
    if rng.random() < 0.6:
        u += rng.uniform(-0.6, 0.6) + all(fixed) * rng.uniform(-1, 1) * (x - 0.5)
    u = (u / abs(u).max()) ** (2 if name == "fisher-kpp" else 1) * rng.uniform(0.6, 1)
    spread = _log_uniform(rng, *((0.001, 0.005) if case % 5 > 2 else (0.01, 0.04)))
    speed, growth = rng.choice([-1, 1]) * rng.uniform(0.2, 0.8), _log_uniform(rng, 0.5, 2)

    def rate(u: np.ndarray, slope: np.ndarray, bend: np.ndarray) -> np.ndarray:
        if case % 5 > 2:
            return spread * bend + growth * (u - u ** (2 if name == "fisher-kpp" else 3))
        return spread * bend - (0, speed, u)[case % 5] * slope

    ends = "/".join("fixed" if end else "no-flux" for end in fixed)
    if not on_cells:
        return f"{name} {ends} nodes", partial(_on_nodes, rate, u[2:], fixed)
    walls = {
        side: {"value": u[i]} if fixed[i] else {"derivative": 0}
        for i, side in enumerate(("x-", "x+"))
    }
    return f"{name} {ends} cells", partial(_py_pde, rate, u[2:], walls)


def _walls_2d(rng: Generator, case: int) -> tuple[str, Solve]:
    reacts, fixed, modes = case % 2, case % 4 in (0, 3), np.arange(1, 6)
    waves = (np.sin if fixed else np.cos)(np.pi * np.outer(np.arange(0.5, 48) / 48, modes))
    u = waves @ (rng.standard_normal((5, 5)) / np.hypot(modes, modes[:, None])) @ waves.T
    level, spread = rng.uniform(-0.2, 0.2), _log_uniform(rng, 0.001, 0.004)

    def rate(u: np.ndarray, slope: np.ndarray, bend: np.ndarray) -> np.ndarray:
        return spread * bend + reacts * (u - u**3)

    label = f"{'allen-cahn' if reacts else 'heat'} {'fixed' if fixed else 'no-flux'}"
    walls = {"value": level} if fixed else {"derivative": 0}
    return label, partial(_py_pde, rate, level + 0.8 * u / abs(u).max(), walls)


def _outside(rng: Generator, case: int) -> tuple[str, Solve]:
    u, other, k = _field(rng, (128,), 6), _field(rng, (128,), 2 + 2 * (case % 4)), _wavenumbers(128)
    strength = rng.uniform(0.2, 0.6)

    def carried(interval: float, count: int) -> np.ndarray:
        def rate(t: float, u: np.ndarray) -> np.ndarray:
            return -(1 + strength * other) * np.fft.irfft(1j * k * np.fft.rfft(u))

        return _integrated(rate, u, interval * np.arange(count))

    def wave(interval: float, count: int) -> np.ndarray:
        return _exact(u, -1j * k, interval, count) + _exact(other, 1j * k, interval, count)

    if case % 4 < 3:
        return (
            ("varying-speed", carried),
            ("fractional-diffusion", partial(_exact, u, -(k ** rng.uniform(0.5, 1.6)))),
            ("wave", wave),
        )[case % 4]
    u, viscosity = _field(rng, (512,), 16) + rng.uniform(-0.5, 0.5), _log_uniform(rng, 0.04, 0.12)
    whole = _exponax("Burgers", u, 8 * np.pi, diffusivity=viscosity)
    return "burgers-window", lambda interval, count: whole(interval, count)[:, :128]


def _with_noise(name: str, clean: Set, share: float) -> dict[str, Set]:
    return {name: clean, f"{name}-noisy": Set(partial(_noisy, share))}


def _ape(scenario: str, axes: int, best: float) -> Set:
    return Set(partial(_apebench, scenario, axes), "geometric", f"best network {best}")


def _resolved_2d(u: np.ndarray) -> bool:
    return _resolved(u, 18, 1e-3) and _resolved(u.swapaxes(1, 2), 18, 1e-3)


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
    **_with_noise("smooth", Set(_drawn(_spaced(_smooth, _resolved))), 0.01),
    "coupled": Set(_drawn(_spaced(_coupled, _resolved))),
    **_with_noise("vorticity", Set(_drawn(_spaced(_vorticity, _resolved_2d), (3, 5))), 0.01),
    "walls": Set(_drawn(_spaced(_walls))),
    "walls-2d": Set(_drawn(_spaced(_walls_2d), (3, 5))),
    "outside": Set(_drawn(_spaced(_outside))),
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
