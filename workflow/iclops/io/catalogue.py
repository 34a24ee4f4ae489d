"""The data sets known by name: their classes, official files, and where to look for them."""

import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    classes: tuple[str, ...]
    latent_dim: int
    ssim: float = 0.0
    checksums: dict[str, str] = field(default_factory=dict)


IDX_FILES = {
    "x_train": "train-images-idx3-ubyte",
    "y_train": "train-labels-idx1-ubyte",
    "x_test": "t10k-images-idx3-ubyte",
    "y_test": "t10k-labels-idx1-ubyte",
}


def _idx_checksums(*digests: str) -> dict[str, str]:
    return {f"{name}.gz": f"md5:{d}" for name, d in zip(IDX_FILES.values(), digests, strict=True)}


_DIGITS = tuple("0123456789")
_CLOTHES = "t-shirt/top,trouser,pullover,dress,coat,sandal,shirt,sneaker,bag,ankle boot"
_FURNITURE = "bathtub,bed,chair,desk,dresser,monitor,night_stand,sofa,table,toilet"

CATALOGUE = {
    "mnist-sample": Entry(_DIGITS, latent_dim=4),
    "mnist": Entry(
        _DIGITS,
        latent_dim=4,
        checksums=_idx_checksums(
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
    ),
    "fashion-mnist": Entry(
        tuple(_CLOTHES.split(",")),
        latent_dim=15,
        ssim=0.25,
        checksums=_idx_checksums(
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
    ),
    "modelnet10": Entry(
        tuple(_FURNITURE.split(",")),
        latent_dim=10,
        # Its makers publish no checksum. This one is a third party's, and is unconfirmed.
        checksums={
            "ModelNet10.zip": (
                "sha256:9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51"
            )
        },
    ),
}

SYSTEM_DATA = Path("/usr/share/datasets")  # where Debian's packages put theirs


def plain(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter.isalnum())


def find_local(name: str, data_dir: str | None) -> Path | None:
    """A copy under `data_dir`, `ICLOPS_DATA` or the system's folder, in any letter case."""
    wanted = {plain(name + ending) for ending in ("", ".zip", ".npz", "-clouds.npz")}
    folders = [data_dir, os.environ.get("ICLOPS_DATA"), SYSTEM_DATA]
    for folder in (Path(folder).expanduser() for folder in folders if folder):
        for path in [*sorted(folder.glob("*")), folder]:
            if plain(path.name) in wanted and (path.is_file() or any(path.glob("*"))):
                return path
    return None
