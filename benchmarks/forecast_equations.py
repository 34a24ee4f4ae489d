"""The random equations and starts of the sets to forecast."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.forecast_solvers import (
    Solve,
    by_exponax,
    by_py_pde,
    convected,
    exact_frames,
    integrated,
    on_nodes,
    stepped,
    wavenumbers_of,
)

Drawn = tuple[str, np.ndarray]
"""An equation's name, and its frames."""


def zebra_task(kind: str, rng: Generator, case: int) -> Drawn:
    """Two trajectories of ten frames, after Serrano et al., arXiv 2410.03437."""

    def waves(count: int, highest: int) -> tuple[np.ndarray, np.ndarray]:
        phases = np.exp(1j * rng.uniform(0, 2 * np.pi, count))
        return rng.integers(1, highest + 1, count), rng.uniform(-0.5, 0.5, count) * phases / 2j

    def start(count: int, highest: int) -> np.ndarray:
        modes, weights = waves(count, highest)
        return np.fft.irfft((np.arange(129)[:, None] == modes) @ weights, norm="forward")

    if kind == "advection":
        symbol = -1j * rng.uniform(0, 4) * wavenumbers_of(256, 128)
        return kind, np.concatenate([exact_frames(start(3, 5), symbol, 4.0, 10) for _ in range(2)])
    (modes, weights), frequencies = waves(5, 3), rng.uniform(-0.4, 0.4, 5)

    def forcing(t: float) -> np.ndarray:
        return (np.arange(4)[:, None] == modes) @ (weights * np.exp(1j * frequencies * t))

    if kind == "combined":
        a, b, g = rng.uniform(0, [1, 0.4, 1])
        pair = [convected(start(5, 3), 16, (a, b, g), None, 0.4, 10) for _ in range(2)]
    else:
        a, b = 0.5 * (kind == "burgers"), _log_uniform(rng, 1e-3, 5)
        pair = [convected(start(5, 3), 16, (a, b, 0), forcing, 0.16, 10) for _ in range(2)]
    return kind, np.concatenate(pair)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _field(rng: Generator, grid: tuple[int, ...], highest: int) -> np.ndarray:
    """A smooth periodic field with a mean of 0, whose greatest size is 1."""
    k = np.linalg.norm(np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in grid)), axis=0)
    weights = ((k > 0) & (k <= highest)) / np.sqrt(1 + k)
    u = np.fft.ifftn(weights * np.fft.fftn(rng.standard_normal(grid))).real
    return u / abs(u).max()


def is_resolved(u: np.ndarray, highest: int = 56, share: float = 1e-6) -> bool:
    """Along the first axis. The highest mode lies below those that the solver's dealiasing cuts."""
    power = abs(np.fft.rfft(u, axis=1)) ** 2
    return bool(power[:, highest:].sum() < share**2 * power[:, 1:].sum())


def smooth_case(rng: Generator, case: int) -> tuple[str, Solve]:
    u, between = _field(rng, (256,), int(rng.integers(3, 8))), partial(_log_uniform, rng)
    match case % 8:
        case 0:
            u += rng.uniform(-0.3, 0.3)
            return "burgers", by_exponax("Burgers", u, diffusivity=between(0.02, 0.15))
        case 1:
            terms = between(1, 3), 0, between(0.3, 1.5)
            return "kdv", partial(convected, u, rng.uniform(25, 50), terms, None)
        case 2:
            form = "Conservative" * (case // 8 % 2)
            scales = {f"{order}_order_scale": between(0.7, 1.4) for order in ("second", "fourth")}
            solve = by_exponax(f"KuramotoSivashinsky{form}", 2.5 * u, rng.uniform(25, 50), **scales)
            return "ks-conservative" if form else "ks", solve
        case 3:
            rates = {"diffusivity": between(0.005, 0.1), "reactivity": between(0.5, 2)}
            return "fisher-kpp", by_exponax("FisherKPP", 0.4 + 0.35 * u, **rates)
        case 4:
            rates = {"diffusivity": between(0.01, 0.05), "first_order_coefficient": between(0.6, 2)}
            return "allen-cahn", by_exponax("AllenCahn", u * between(0.3, 1), **rates)
        case 5:
            length, growth = rng.uniform(20, 40), between(0.2, 0.9)
            return "swift-hohenberg", by_exponax("SwiftHohenberg", u, length, reactivity=growth)
        case 6:
            u = u * between(0.3, 0.8) + rng.uniform(-0.2, 0.2)
            rates = {"diffusivity": between(0.05, 0.2), "gamma": between(0.015, 0.05)}
            return "cahn-hilliard", by_exponax("CahnHilliard", u, **rates)
    k = wavenumbers_of(256)
    symbol = -1j * k * (rng.uniform(-1, 1) + rng.uniform(-0.05, 0.05) * k**2)
    return "advection-diffusion-dispersion", partial(
        exact_frames, u, symbol - between(0.005, 0.1) * k**2
    )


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


def coupled_case(rng: Generator, case: int) -> tuple[str, Solve]:
    # The starts' levels and sizes, the length, the diffusivities, and the two parameters.
    name, levels, sizes, length, spreads, parameters = (
        ("gray-scott", (0.55, 0.25), (0.3, 0.2), 0.5, (2e-5, 1e-5), (0.035, 0.055)),
        ("fitzhugh-nagumo", (0, 0), (1, 0.4), 40, (0.5, 1), (0.2, 0.6)),
        ("brusselator", (1.2, 2), (0.5, 0.7), 20, (0.2, 0.8), (1.2, 2.4)),
        ("shallow-water", (1, 0), (0.2, 0.2), 2 * np.pi, (0, 0), (1, 0)),
    )[case % 4]
    u = np.array([x + size * _field(rng, (256,), 4) for x, size in zip(levels, sizes, strict=True)])
    (a, b), spread = parameters * rng.uniform(0.8, 1.2, 2), spreads * rng.uniform(0.6, 1.5, 2)
    return name, stepped(_system(name), u, 100, length=length, spreads=spread, a=a, b=b)


def vorticity_case(rng: Generator, case: int) -> tuple[str, Solve]:
    u, viscosity = 6 * _field(rng, (64, 64), 4), _log_uniform(rng, 0.005, 0.04)
    if case % 2:
        force = rng.uniform(0.1, 0.4)
        solve = by_exponax(
            "KolmogorovFlowVorticity", u, diffusivity=viscosity, injection_scale=force
        )
        return "kolmogorov", solve
    return "decaying", by_exponax("NavierStokesVorticity", u, diffusivity=viscosity)


def walls_case(rng: Generator, case: int) -> tuple[str, Solve]:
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
        return f"{name} {ends} nodes", partial(on_nodes, rate, u[2:], fixed)
    walls = {
        side: {"value": u[i]} if fixed[i] else {"derivative": 0}
        for i, side in enumerate(("x-", "x+"))
    }
    return f"{name} {ends} cells", partial(by_py_pde, rate, u[2:], walls)


def walls_2d_case(rng: Generator, case: int) -> tuple[str, Solve]:
    reacts, fixed, modes = case % 2, case % 4 in (0, 3), np.arange(1, 6)
    waves = (np.sin if fixed else np.cos)(np.pi * np.outer(np.arange(0.5, 48) / 48, modes))
    u = waves @ (rng.standard_normal((5, 5)) / np.hypot(modes, modes[:, None])) @ waves.T
    level, spread = rng.uniform(-0.2, 0.2), _log_uniform(rng, 0.001, 0.004)

    def rate(u: np.ndarray, slope: np.ndarray, bend: np.ndarray) -> np.ndarray:
        return spread * bend + reacts * (u - u**3)

    label = f"{'allen-cahn' if reacts else 'heat'} {'fixed' if fixed else 'no-flux'}"
    walls = {"value": level} if fixed else {"derivative": 0}
    return label, partial(by_py_pde, rate, level + 0.8 * u / abs(u).max(), walls)


def outside_case(rng: Generator, case: int) -> tuple[str, Solve]:
    u, other, k = (
        _field(rng, (128,), 6),
        _field(rng, (128,), 2 + 2 * (case % 4)),
        wavenumbers_of(128),
    )
    strength = rng.uniform(0.2, 0.6)

    def carried(interval: float, count: int) -> np.ndarray:
        def rate(t: float, u: np.ndarray) -> np.ndarray:
            return -(1 + strength * other) * np.fft.irfft(1j * k * np.fft.rfft(u))

        return integrated(rate, u, interval * np.arange(count))

    def wave(interval: float, count: int) -> np.ndarray:
        return exact_frames(u, -1j * k, interval, count) + exact_frames(
            other, 1j * k, interval, count
        )

    if case % 4 < 3:
        return (
            ("varying-speed", carried),
            ("fractional-diffusion", partial(exact_frames, u, -(k ** rng.uniform(0.5, 1.6)))),
            ("wave", wave),
        )[case % 4]
    u, viscosity = _field(rng, (512,), 16) + rng.uniform(-0.5, 0.5), _log_uniform(rng, 0.04, 0.12)
    whole = by_exponax("Burgers", u, 8 * np.pi, diffusivity=viscosity)
    return "burgers-window", lambda interval, count: whole(interval, count)[:, :128]


def is_resolved_2d(u: np.ndarray) -> bool:
    return is_resolved(u, 18, 1e-3) and is_resolved(u.swapaxes(1, 2), 18, 1e-3)
