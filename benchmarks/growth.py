"""Ten times the usual work. The peer is ten times the usual time, so a ratio of 1 is linear.

Each function here takes a size, prepares its inputs, and gives the work to be timed. A network's
time does not depend on its weights, so the networks are untrained.
"""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import Row, timed_with_memory
from iclops.core import catalogue
from iclops.core.loading import pretrained
from iclops.core.memory import keep_freed_memory
from iclops.core.scoring import score
from iclops.core.settings import Mix
from iclops.pde.space import element_space
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.fitting import fit_one_layer
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.test_set import Solving, SystemTests

Work = Callable[[], object]

FAMILY = Systems.resolve({"family": "rotated"})
WHITENING = Whitening.of(FAMILY, Covariates.resolve({}))
RNG = np.random.default_rng(0)


def _fit(tasks: int, length: int = 2000) -> Work:
    operators = FAMILY.tasks("train", 0, tasks)
    settings = SystemTraining(prompt_length=Mix(mix=(length,)))
    return lambda: fit_one_layer(operators, WHITENING, settings, 0)


def _fit_to_prompts(length: int) -> Work:
    return _fit(20_000, length)


def _score(tasks: int) -> Work:
    oracle, lengths = [("oracle", Solving(OneLayer.oracle(WHITENING)))], (1000, 4000, 16000)
    metrics = [each for each, _ in catalogue.metrics("systems").values() if each.default]
    operators = FAMILY.tasks("test", 0, tasks)
    return lambda: score(oracle, SystemTests(operators, WHITENING, lengths, 0), lengths, metrics)


def _draw_pdes(basis: dict[str, object], tasks: int) -> Work:
    family = Systems.resolve({"family": "elliptic", "space": basis})
    return lambda: family.tasks("train", 0, tasks)


def _learn_prior(tasks: int) -> Work:
    from iclops.systems.models.learned_prior import LearnedPrior
    from iclops.systems.prior.fitting import fit_prior

    family = Systems.resolve({"family": "elliptic"})
    defaults = LearnedPrior(architecture="learned_prior").training_defaults({})
    whitening = Whitening.of(family, Covariates.resolve({"family": "smooth"}))
    settings = SystemTraining.model_validate(defaults | {"tasks": tasks})
    return lambda: fit_prior(family, whitening, settings, 0)


def _find_modes(nodes: int) -> Work:
    import skfem

    with tempfile.TemporaryDirectory() as folder:
        ticks, path = np.linspace(0, 1, round(nodes**0.5)), f"{folder}/mesh.vtu"
        skfem.MeshTri.init_tensor(ticks, ticks).save(path)
        family = Systems.resolve({"family": "elliptic", "space": {"basis": "eigen", "mesh": path}})
        space = element_space(family.elements)
    from iclops.pde.solvers import lowest_modes

    return partial(lowest_modes, space, space.stiffness.matrix(), 32)


def _move(architecture: str, queries: int) -> Work:
    from iclops.transport.model import TransportModel
    from iclops.transport.tasks import Pools, Source
    from iclops.transport.transport_map import TransportMap

    source, target, query = (RNG.standard_normal((count, 2)) for count in (256, 256, queries))
    model = TransportMap(TransportModel.resolve({"architecture": architecture}), 2)
    model.standardise(Source(2), Pools.of([target.astype(np.float32)]), 0)
    return partial(model.eval().move, source, target, query)


def _move_sample(points: int) -> Work:
    from iclops.transport.models.two_sided import TwoSided
    from iclops.transport.pairs.fitted_map import FittedMap
    from iclops.transport.pairs.weights import Weighted

    network = TwoSided(architecture="two_sided").build().eval()
    source, target = RNG.standard_normal((2, points, 8))
    return lambda: FittedMap(network, Weighted.of(source), Weighted.of(target), 1024)(source)


def _compare_samples(points: int) -> Work:
    from iclops.transport.measures import discrepancy

    return partial(discrepancy, *RNG.standard_normal((2, points, 2)))


def _draw_operators(name: str, tasks: int) -> Work:
    from iclops.operators.family import Operators

    return partial(Operators.resolve({"family": name}).tasks, "train", 0, tasks, 6)


def _predict(cells: int) -> Work:
    from iclops.operators.batch import Batch
    from iclops.operators.family import Operators
    from iclops.operators.models.transformer import Transformer
    from iclops.operators.predicting import NetworkPredictor

    layout = Operators.resolve({"family": "conservation_law", "cells": cells}).layout
    predict = NetworkPredictor(Transformer(architecture="transformer").build(layout).eval(), layout)
    inputs, outputs = RNG.standard_normal((2, 1, 6, cells), np.float32)
    return partial(predict, Batch(layout, inputs[:, :5], outputs[:, :5], inputs[:, 5:]))


def _forecast(viscosity: float, noise: float, points: int) -> Work:
    """Burgers' equation by Cole and Hopf's integral. With little viscosity, it has a shock."""
    x, feet = np.arange(points)[:, None] / points, np.linspace(-1, 2, 6001)
    frames = []
    for time in 0.2 + 0.04 * np.arange(6):
        cost = (x - feet) ** 2 / (2 * time) - np.cos(2 * np.pi * feet) / (2 * np.pi) + 0.3 * feet
        weights = np.exp((cost.min(axis=1, keepdims=True) - cost) / (2 * viscosity))
        frames.append((weights * (x - feet)).sum(axis=1) / (time * weights.sum(axis=1)))
    return partial(pretrained("forecast").rollout, frames + RNG.normal(0, noise, (6, points)), 10)


def _read_table(rows: int) -> Work:
    from benchmarks.files import read_table, write_table

    folder = tempfile.TemporaryDirectory()  # it lasts as long as the work that names it
    write_table(Path(folder.name, "table.csv"), rows)
    return lambda: read_table(Path(folder.name, "table.csv"))


SIZES: dict[str, tuple[Callable[[int], Work], int]] = {
    "test tasks of one layer": (_score, 1000),
    "training prompt length": (_fit_to_prompts, 2000),
    "training tasks of one layer": (_fit, 20_000),
    "training tasks of a prior": (_learn_prior, 5000),
    "PDEs in sines": (partial(_draw_pdes, {}), 20_000),
    "PDEs on tetrahedra": (partial(_draw_pdes, {"basis": "p1", "mesh": "cube"}), 5000),
    "nodes under 32 eigenfunctions": (_find_modes, 10_000),
    "queries of cross_attention": (partial(_move, "cross_attention"), 1000),
    "queries of equivariant": (partial(_move, "equivariant"), 1000),
    "points a side of two_sided": (_move_sample, 1024),
    "points a side of mmd2": (_compare_samples, 1000),
    "trajectories of a conservation law": (partial(_draw_operators, "conservation_law"), 200),
    "tasks of ICON's suite": (partial(_draw_operators, "icon_suite"), 2000),
    "cells of an operator's grid": (_predict, 100),
    "points of a smooth forecast": (partial(_forecast, 0.02, 0), 256),
    "points of a forecast with noise": (partial(_forecast, 0.02, 0.01), 256),
    "points of a forecast with a shock": (partial(_forecast, 1e-5, 0), 256),
    "rows of a table": (_read_table, 20_000),
}


def _measure(case: str) -> Row:
    keep_freed_memory()
    prepare, size = SIZES[case]
    work = prepare(size)  # first, since the limit reaches only the libraries that are loaded
    with threadpool_limits(1):
        work()
        usual = timed_with_memory(work)
        return tenfold(f"10 × {size:,} {case}", usual, timed_with_memory(prepare(10 * size)))


def tenfold(case: str, usual: tuple[float, float], larger: tuple[float, float]) -> Row:
    note = f"{usual[0]:.3g} s and {usual[1]:.0f} MB at the usual size"
    return Row(case, "10 × the usual", larger[0], 10 * usual[0], larger[1], note)


def run() -> Iterator[Row]:
    """Each case has a process of its own, so that it inherits no other's memory."""
    for case in SIZES:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            yield pool.submit(_measure, case).result()
