"""Data sets laid out as one folder a class, on disk or in a zip: images, meshes or point clouds."""

import io
import re
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from tqdm import tqdm

from iclops.common.dataset import DataSet
from iclops.common.errors import IclopsError
from iclops.common.streams import stream
from iclops.common.walk import files_in
from iclops.files.splits import labelled

CLOUD_POINTS = 512
_IMAGES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
_MESHES = {".off", ".ply", ".obj", ".stl"}
_TESTS = {"test", "testing"}
_SPLITS = {"train", "training", *_TESTS}

Contents = Mapping[str, Callable[[], bytes]]


def read_class_folders(path: Path) -> DataSet:
    """`class/file`, `class/train/file` as in ModelNet, or `train/class/file`."""
    if path.is_dir():
        return _gather(path, _on_disk(path))
    try:
        with zipfile.ZipFile(path) as archive:
            return _gather(path, {name: partial(archive.read, name) for name in archive.namelist()})
    except zipfile.BadZipFile as error:
        raise IclopsError(f"{path}: not a whole zip file ({error})") from error


def read_folder(path: Path) -> np.ndarray:
    """The samples in a folder, whatever their classes."""
    contents = _on_disk(path)
    return _decode_all(
        path, [f for f in map(PurePosixPath, sorted(contents)) if _is_sample(f)], contents
    )


def _on_disk(path: Path) -> Contents:
    return {file.as_posix(): (path / file).read_bytes for file in files_in(path)}


def _gather(root: Path, contents: Contents) -> DataSet:
    files = [f for f in map(PurePosixPath, sorted(contents)) if _is_sample(f) and _classes(f)]
    parents = sorted({"/".join(_classes(file)[:-1]) or "." for file in files})
    if len(parents) > 1:
        raise IclopsError(
            f"{root}: class folders lie under both {parents[0]} and {parents[1]}; "
            "the only splits are train and test"
        )
    samples = _decode_all(root, files, contents)
    labels = np.array([_classes(file)[-1] for file in files])
    is_test = np.array([not _TESTS.isdisjoint(map(str.lower, file.parts)) for file in files])
    return labelled(str(root), samples, labels, is_test if is_test.any() else None)


def _decode_all(root: Path, files: list[PurePosixPath], contents: Contents) -> np.ndarray:
    if not files:
        raise IclopsError(
            f"{root}: found no images, meshes or clouds; a data set has a folder a class"
        )
    samples: list[np.ndarray] = []
    for file in tqdm(files, mininterval=5, delay=5):
        try:
            samples.append(_decode(file, contents[str(file)]()))
        except (ValueError, IndexError, OSError, EOFError) as error:
            raise IclopsError(f"{root / file}: cannot be read ({error})") from error
    if any(sample.shape[2:] == (3,) for sample in samples):
        samples = [np.repeat(s, 3, axis=2) if s.shape[2:] == (1,) else s for s in samples]
    for file, sample in zip(files, samples, strict=True):
        if sample.shape != samples[0].shape:
            raise IclopsError(
                f"{root / file}: has shape {sample.shape}, but {files[0]} has {samples[0].shape}"
            )
    return np.stack(samples)


def _classes(file: PurePosixPath) -> list[str]:
    return [part for part in file.parts[:-1] if part.lower() not in _SPLITS]


def _is_sample(file: PurePosixPath) -> bool:
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in file.parts)
    known = file.suffix.lower() in _IMAGES | _MESHES | {".npy"}
    return known and not hidden


def _decode(file: PurePosixPath, data: bytes) -> np.ndarray:
    suffix = file.suffix.lower()
    if suffix == ".npy":
        return np.load(io.BytesIO(data), allow_pickle=False)
    if suffix in _MESHES:
        return surface_cloud(data, suffix[1:], stream(0, "surface", file.name))
    from PIL import Image

    with Image.open(io.BytesIO(data)) as image:
        if image.mode.startswith(("I", "F")):  # deeper than a byte, which converting would clip
            return np.atleast_3d(np.asarray(image, np.float32))
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return np.atleast_3d(np.asarray(image.convert(mode)))


def surface_cloud(data: bytes, file_type: str, rng: np.random.Generator) -> np.ndarray:
    """Points drawn evenly from a mesh's surface, centred and scaled into the unit ball."""
    import trimesh

    if file_type == "off":
        # Many ModelNet files glue the counts to the header: "OFF490 518 0".
        data = re.sub(rb"\A\s*OFF(?=\d)", b"OFF\n", data)
    try:
        mesh = trimesh.load(io.BytesIO(data), file_type=file_type, process=False)
    except (NameError, TypeError) as error:
        raise ValueError(error) from error
    if isinstance(mesh, trimesh.PointCloud):
        count = len(mesh.vertices)
        points = mesh.vertices[rng.choice(count, CLOUD_POINTS, replace=count < CLOUD_POINTS)]
    elif isinstance(mesh, trimesh.Trimesh) and mesh.area > 0:
        points = trimesh.sample.sample_surface(mesh, CLOUD_POINTS, seed=int(rng.integers(2**31)))[0]
    else:
        raise ValueError("it has no surface")
    points = np.asarray(points) - points.mean(axis=0)
    return (points / np.linalg.norm(points, axis=1).max()).astype(np.float32)
