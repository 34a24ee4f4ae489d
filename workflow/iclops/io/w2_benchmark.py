"""The files of the Wasserstein-2 benchmark (Korotin et al.), which are torch archives.

Such an archive holds a pickle, and a pickle can run code. So one is opened only if it has the
published checksum, and even then with `weights_only`.
"""

import hashlib
import io
from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.core.weights import Arrays, prefixed
from iclops.io.mirrors import MIRRORS

NAME = "w2-benchmark"
_SHA256 = {
    "2_v1.pt": "12fbf72953af1371002cb4a0b67757bd63b335e923fc5f7d4076fbeb81ee72b5",
    "2_v2.pt": "28d161bf7b352d678fb77f512b51266574da06455d3eabf9173695813efc1716",
    "4_v1.pt": "edbe9ff24297c685d070811930f2d17b63f0fd299cba0f792617798211e1bbc2",
    "4_v2.pt": "ec2a061e00be682b5212cfd9801d6d874768bd8b7ba3c2a80e2dc48d5a473425",
    "8_v1.pt": "0ace0d609d39eac0cbbb0f1e26ca1cd2329a8c48da7122f3118389755ca5be16",
    "8_v2.pt": "f2ef690cf8f9c3c9aed9c15471a64c8dc9da68f5d565b1c091d8f2e7caec5cb5",
    "16_v1.pt": "d50a23710ca3b71a01007cd53c6b578de087c9879e0506866bac9196357e1891",
    "16_v2.pt": "722088932a1a0dbbf9cc1e90a6b9d86df0536f4520caf205b33161c74c0dd574",
    "32_v1.pt": "d843897886c9346c3a0d14c2a0824f5b235ca4cf7932dda77a8c8f5c1a3fc201",
    "32_v2.pt": "34e8fed6bc0c7cfc54fa607b2bfb17118b70a1c135be486f55299299062f767f",
    "64_v1.pt": "ea8778313115151315cdc4a60198fea41e18800295559391c97e9a49b5b8f56c",
    "64_v2.pt": "2bbc6d8e5c7f29a6e188e23ea10b811e1b07b1bd0f355cc8916356eed2e7428b",
    "128_v1.pt": "69146834f2b33b6f05accbc7d4d49ef43e9517f38d5a7ab71c50a936c0c613ab",
    "128_v2.pt": "d03ed8ab9b8bab886ecc7d69e1dba1173b154f4eae9378a295a7cbbc93d52321",
}


def checksums(dim: int) -> dict[str, str]:
    """The two files of this dimension, each with its checksum."""
    return {file: f"sha256:{_SHA256[file]}" for file in (f"{dim}_v1.pt", f"{dim}_v2.pt")}


def verified(folder: Path, dim: int) -> list[bytes]:
    """The bytes of this dimension's files, if they are the published ones."""
    contents = []
    for file in checksums(dim):
        if not (folder / file).is_file():
            raise IclopsError(f"{folder}: {file} is missing; get it from {MIRRORS[NAME][0]}")
        contents.append((folder / file).read_bytes())
        if hashlib.sha256(contents[-1]).hexdigest() != _SHA256[file]:
            raise IclopsError(
                f"{folder / file}: its checksum is not the published file's, so it is not opened; "
                f"get it from {MIRRORS[NAME][0]}"
            )
    return contents


def read_potentials(folder: Path, dim: int) -> Arrays:
    """The weights of the two convex potentials, in the sections `first` and `second`."""
    import torch

    weights: Arrays = {}
    for name, data in zip(("first", "second"), verified(folder, dim), strict=True):
        state = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        weights |= prefixed(name, {key: value.numpy() for key, value in state.items()})
    return weights
