"""Whole training steps through the real loop on a GPU: replayed as graphs, beside eager ones."""

import logging
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from logging.handlers import BufferingHandler

import numpy as np
import torch

from benchmarks.timing import Row
from iclops.core.memory import peak_mb
from iclops.training.cuda import running_on
from iclops.training.loop import Session
from iclops.transport.autoencoders.pretraining import pretrain
from iclops.transport.autoencoders.settings import AutoencoderSettings
from iclops.transport.model import TransportModel
from iclops.transport.settings import TransportTraining
from iclops.transport.tasks import Pools, Source
from iclops.transport.training import train

Training = Callable[[Session, int], object]

PROMPT, QUERIES = 64, 256
SHORT, LONG = 50, 650
PEAK_SIZE = 8192


def run() -> Iterator[Row]:
    if torch.cuda.is_available():
        with running_on(torch.device("cuda"), deterministic=False):  # it sets up cuBLAS
            peak_flops = _peak_flops()
        yield from rows("cuda", peak_flops)
    else:
        print("gpu: skipped, since torch finds no GPU")


def rows(device: str, peak_flops: float) -> Iterator[Row]:
    """The loop's warnings go into the notes, so that a fall back to eager steps shows there."""
    warnings = BufferingHandler(capacity=1000)
    logging.getLogger("iclops").addHandler(warnings)
    for name, (training, flops) in _cases().items():
        warnings.flush()
        graph = _step_seconds(training, Session(device, graphs=True))
        eager = _step_seconds(training, Session(device))
        loose = _step_seconds(training, Session(device, graphs=True, deterministic=False))
        notes = [
            name,
            f"determinism costs {graph / loose - 1:+.0%}",
        ]
        notes += {record.getMessage() for record in warnings.buffer}
        if flops:
            notes.insert(1, f"{flops / graph / peak_flops:.0%} of {peak_flops / 1e12:.0f} TFLOP/s")
        yield Row("gpu", "eager steps", graph, eager, peak_mb(), "; ".join(notes))


def _cases() -> dict[str, tuple[Training, float | None]]:
    """Each training, with the arithmetic of one step where its share of the peak is of interest."""
    cases: dict[str, tuple[Training, float | None]] = {}
    for width, batch in ((64, 8), (2048, 1), (2048, 32)):
        training = partial(_transport, {"width": width}, batch)
        cases[f"width {width}, batch {batch}"] = training, batch * cross_attention_flops(width)
    cases["equivariant"] = partial(_transport, {"architecture": "equivariant"}, 4), None
    cases["image autoencoder"] = partial(_autoencoder, (28, 28, 1)), None
    cases["cloud autoencoder"] = partial(_autoencoder, (512, 3)), None
    return cases


def cross_attention_flops(width: int) -> float:
    """The matrix products of one task. The gradient takes twice as many as the value."""
    context = 2 * PROMPT
    wide_layers = 7 * context + 5 * QUERIES  # how often a token meets a width × width matrix
    return 3 * (2 * wide_layers * width**2 + 4 * (context + QUERIES) * context * width)


def _transport(given: dict[str, object], batch: int, session: Session, steps: int) -> object:
    pools = Pools.of(list(np.random.default_rng(0).standard_normal((100, 512, 2), np.float32)))
    sizes = {"prompt_length": PROMPT, "queries": QUERIES, "batch": batch, "steps": steps}
    settings = TransportTraining.model_validate(sizes | {"rate": 3e-5})
    return train(TransportModel.resolve(given), settings, Source(2), pools, 0, session)


def _autoencoder(shape: tuple[int, ...], session: Session, steps: int) -> object:
    samples = np.random.default_rng(0).random((256, *shape), np.float32)
    settings = AutoencoderSettings(channels=(64, 128, 256), ssim=0.25, steps=steps, rate=1e-3)
    return pretrain(samples, 10, settings, session)


def _step_seconds(training: Training, session: Session) -> float:
    """A long training less a short one leaves out the setting up. The best of three counts."""

    def best(steps: int) -> float:
        return min(timeit.repeat(partial(training, session, steps), number=1, repeat=3))

    return (best(LONG) - best(SHORT)) / (LONG - SHORT)


def _peak_flops() -> float:
    """The card's rate at a large bfloat16 product of random matrices."""
    matrix = torch.randn(PEAK_SIZE, PEAK_SIZE, device="cuda", dtype=torch.bfloat16)

    def ten_products() -> None:
        for _ in range(10):
            torch.mm(matrix, matrix)
        torch.cuda.synchronize()

    return 10 * 2 * PEAK_SIZE**3 / min(timeit.repeat(ten_products, number=1, repeat=5))
