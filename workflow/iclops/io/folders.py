"""Data sets laid out as one folder a class, on disk or in a zip: images, meshes or point clouds."""

import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed, log
from iclops.core.streams import stream
from iclops.core.walk import files_in
from iclops.io.files import blamed
from iclops.io.images import IMAGE_ENDINGS, Picture, decode_image, on_one_scale
from iclops.io.numpy_files import only_array
from iclops.io.surfaces import CLOUD_POINTS, SURFACE_ENDINGS, resampled, surface_cloud

_ENDINGS = IMAGE_ENDINGS | SURFACE_ENDINGS | {".npy"}
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}

Contents = Mapping[Path, Callable[[], bytes]]
"""For each file that is not hidden, the function that gives its bytes."""


def read_class_folders(
    path: Path, kind: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The samples, their classes, and which are test samples if the folders say so.

    The layout is `class/file`, `class/train/file` as in ModelNet, or `train/class/file`.
    """
    with _opened(path) as contents:
        places = _places(_samples(contents))
        files = [file for file, (classes, _) in places.items() if classes]
        parents = sorted({"/".join(places[file][0][:-1]) or "." for file in files})
        if len(parents) > 1:
            raise IclopsError(
                f"{path}: class folders lie under both {parents[0]} and {parents[1]}; "
                "the only splits are train, val and test"
            )
        samples = _decode_all(path, files, contents, kind)
    splits = np.array([places[file][1] for file in files])
    scored = next((split for split in ("test", "val") if split in splits), None)
    if "val" in splits:
        log.info("%s: val is %s split", path, "the test" if scored == "val" else "in the training")
    labels = np.array([places[file][0][-1] for file in files])
    return samples, labels, splits == scored if scored else None


def read_folder(path: Path, points: int | None = None) -> np.ndarray:
    """The samples in a folder, whatever their classes. If they are clouds, of so many `points`."""
    with _opened(path) as contents:
        files = _samples(contents)
        samples = _decode_all(path, files, contents, "clouds" if points else "images", points)
    log.info("%s: %s of shape %s", path, counted(len(samples), "sample"), samples.shape[1:])
    return samples


def folder_shape(path: Path) -> tuple[int, ...]:
    """The number of samples and the shape of the first, without reading the others."""
    with _opened(path) as contents:
        files = _samples(contents)
        # A picture beside the class folders is no sample.
        first = max(files, key=lambda file: len(file.parts))
        if first.suffix.lower() in SURFACE_ENDINGS:
            return len(files), CLOUD_POINTS, 3
        # Arrays that differ in size are clouds, which will be resampled.
        some = {first, *files[-3:]} if first.suffix.lower() == ".npy" else {first}
        shape, *others = {_decode(path / file, contents[file]).pixels.shape for file in some}
        return len(files), *((CLOUD_POINTS, *shape[1:]) if others else shape)


def _samples(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in _ENDINGS]


@contextmanager
def _opened(path: Path) -> Iterator[Contents]:
    if path.is_dir():
        files = files_in(path, hidden=True)
        yield _shown(path, {file.as_posix(): (path / file).read_bytes for file in files})
        return
    with blamed(path, "zip file"):
        archive = zipfile.ZipFile(path)
    with archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        yield _shown(path, {name: partial(archive.read, name) for name in names})


def _shown(root: Path, contents: dict[str, Callable[[], bytes]]) -> Contents:
    files = {Path(name): contents[name] for name in sorted(contents)}
    if hidden := {name for file in _samples(files) for name in file.parts[:-1] if name[0] == "."}:
        log.warning("%s: passed over the hidden folders %s", root, listed(sorted(hidden)))
    return {
        file: read
        for file, read in files.items()
        if not any(part.startswith(".") or part == "__MACOSX" for part in file.parts)
    }


def _places(files: list[Path]) -> dict[Path, tuple[list[str], str]]:
    """For each file: its other folders, of which the last is its class, and its split."""
    siblings = defaultdict(set)
    for folder in {folder for file in files for folder in file.parents[:-1]}:
        siblings[folder.parent].add(_SPLITS.get(folder.name.lower()))

    def split_of(folder: Path, holds_the_file: bool) -> str | None:
        """Classes may be called `test` beside `control`, or `valid` beside `invalid`."""
        split, beside = _SPLITS.get(folder.name.lower()), siblings[folder.parent]
        is_class = (holds_the_file and None in beside) or (split == "val" and "train" not in beside)
        return None if is_class else split

    places = {}
    for file in files:
        folders = [(f.name, split_of(f, f == file.parent)) for f in reversed(file.parents[:-1])]
        splits = [split for _, split in folders if split] or ["train"]
        split = "test" if "test" in splits else splits[-1]
        places[file] = [name for name, is_split in folders if not is_split], split
    return places


def _decode_all(
    root: Path, files: list[Path], contents: Contents, kind: str | None, points: int | None = None
) -> np.ndarray:
    others = sorted(contents.keys() - set(files))
    if not files:
        raise IclopsError(
            f"{root}: found no images, meshes or clouds among: {listed(others) or 'no files'}. "
            f"A data set has a folder a class, with files of {' '.join(sorted(_ENDINGS))}"
        )
    if others:
        # Each folder and ending is named, so that no class is lost among many stray files.
        groups = Counter(other.parent / f"*{other.suffix}" for other in others)
        log.warning(
            "%s: passed over %s of no known format or in no class folder: %s",
            *(root, counted(len(others), "file")),
            listed(others if len(others) == len(groups) else dict(groups.most_common())),
        )
    progress = tqdm(files, mininterval=5, delay=5)
    pictures = {file: _decode(root / file, contents[file]) for file in progress}
    two_depths = {each.pixels.dtype.name for each in pictures.values()} == {"uint8", "uint16"}
    if two_depths or any(file.suffix.lower() in IMAGE_ENDINGS for file in files):
        samples = on_one_scale(root, pictures)
    else:
        samples = _of_one_size(root, {f: each.pixels for f, each in pictures.items()}, kind, points)
    for file, sample in zip(files, samples, strict=True):
        if sample.shape != samples[0].shape:
            raise IclopsError(
                f"{root / file}: has shape {sample.shape}, but {files[0]} has {samples[0].shape}"
            )
    return np.stack(samples)


def _decode(file: Path, read: Callable[[], bytes]) -> Picture:
    suffix = file.suffix.lower()
    with blamed(file, fault="cannot be read"):
        if suffix == ".npy":
            return Picture(only_array(file, read()))
        if suffix in SURFACE_ENDINGS:
            return Picture(surface_cloud(read(), suffix[1:], stream(0, "surface", file.name)))
        return decode_image(read())


def _of_one_size(
    root: Path, arrays: dict[Path, np.ndarray], kind: str | None, points: int | None
) -> list[np.ndarray]:
    """Resample clouds whose numbers of points differ from each other, or from `points`."""
    samples = list(arrays.values())
    are_clouds = kind != "images" and all(
        sample.ndim == 2 and len(sample) and (kind == "clouds" or sample.shape[1] <= 3)
        for sample in samples
    )
    if not are_clouds or all(len(sample) == (points or len(samples[0])) for sample in samples):
        return samples
    count = points or CLOUD_POINTS
    log.info("%s: the clouds are resampled to %d points each", root, count)
    return [resampled(each, count, stream(0, "surface", f.name)) for f, each in arrays.items()]
