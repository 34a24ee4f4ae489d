"""Named random streams: what is drawn depends on the seed and the purpose, and on nothing else."""

import hashlib

import numpy as np


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    digest = hashlib.sha256(repr((int(seed), *map(str, purpose))).encode()).digest()
    return np.random.Generator(np.random.SFC64(int.from_bytes(digest)))
