"""Copy the training, validation or test tasks of a recording to the store, one at a time."""

from contextlib import ExitStack

import numpy as np
from numpy.lib.format import open_memmap

from iclops.core.errors import IclopsError
from iclops.core.job import Job
from iclops.core.precision import Narrower
from iclops.operators.duplicates import first_shared, signature
from iclops.operators.families.recorded import Recorded
from iclops.operators.known import check_points


def run(
    job: Job,
    family: Recorded,
    count: int,
    split: str,
    sources: list[str],
    trained: list[Recorded],
) -> None:
    """No test task may be a training task. That is checked here, so that no training is wasted.

    The training split is compared with the tasks that its own recording keeps for scoring. A shift
    is compared with the `trained` recordings', whose signatures are the inputs `data`. The
    `sources` only bring the files that the recording links to into this step's key.
    """
    numbers = family.tasks(split, 0, count)
    scored = family.numbers(family.scored_on) if split == "train" else numbers[:0]
    ours, theirs = np.split(_copy(job, family, numbers, scored), [count])
    if split == "train":
        _check_is_finished(family)
        np.save(job.out / "signatures.npy", ours)
        _check_are_new(family, scored, theirs, family, ours)
    for other, folder in zip(trained, job.numbered("data"), strict=True):
        _check_are_new(family, numbers, ours, other, np.load(folder / "signatures.npy"))


def _copy(job: Job, family: Recorded, stored: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Store some tasks, and give the signatures of those and then of the others."""
    layout, recording, numbers = family.layout, family.recording, np.concatenate([stored, others])
    narrowers = [Narrower(family.path, channels) for channels in recording.channels]
    signatures = np.zeros((len(numbers), family.pairs), np.uint64)
    of_pairs = {"inputs": layout.input_shape, "outputs": layout.output_shape}
    shapes = {"frames": layout.input_shape} if layout.evolves else of_pairs
    with ExitStack() as stack:
        files, extents = {}, []
        # The file is read in its own order, and the tasks are stored in the split's random one.
        read = recording.read(sorted(numbers))
        for place, (exact, known) in zip(np.argsort(numbers), read, strict=True):
            fields = [narrow(values) for narrow, values in zip(narrowers, exact, strict=True)]
            signatures[place] = signature(fields)
            if layout.box:
                mask = known["mask"][0] if layout.masked else None
                places = known["coordinates"][0]
                extents.append([places.min(axis=0), places.max(axis=0)])
                check_points(recording.names([numbers[place]])[0], places, mask)
            if "conditions" in known:
                known["conditions"] = known["conditions"].astype(np.float32)
            arrays = {n: f.reshape(-1, *shapes[n]) for n, f in zip(shapes, fields, strict=True)}
            for name, values in (arrays | known).items() if place < len(stored) else ():
                if name not in files:
                    # Written through the map, every page would stay in this job's memory.
                    path, shape = job.out / f"{name}.npy", (len(stored), *values.shape)
                    start = open_memmap(path, "w+", values.dtype, shape).offset
                    files[name] = stack.enter_context(path.open("r+b")), start
                file, start = files[name]
                file.seek(start + place * values.nbytes)
                file.write(values.tobytes())
    is_whole = layout.masked and extents and len(others)
    if is_whole and (np.ptp(extents, axis=(0, 1)) < np.ptp(layout.box, axis=1) / 2).any():
        raise IclopsError(
            f"{family.path}: some masked points lie far from all the others, and would make the "
            "grid coarse; give them NaN as their coordinates"
        )
    for narrower in narrowers:
        narrower.check()
    return signatures


def _check_is_finished(family: Recorded) -> None:
    """The unwritten tasks of a preallocated array are its last, and read as 0."""
    recording = family.recording
    ends = sorted({0, recording.tasks - 1})
    is_written = [any(map(np.any, fields)) for fields, _ in recording.read(ends)]
    if is_written == [True, False]:
        raise IclopsError(
            f"{recording.names(ends)[1]}: every value is 0, as if this last task had never been "
            "written; save the finished part"
        )


def _check_are_new(
    tested: Recorded,
    numbers: np.ndarray,
    signatures: np.ndarray,
    trained: Recorded,
    known: np.ndarray,
) -> None:
    if shared := first_shared(signatures, known):
        (ours,) = tested.recording.names([numbers[shared[0]]])
        (theirs,) = trained.recording.names([trained.numbers("train")[shared[1]]])
        raise IclopsError(
            f"{ours} is for testing, but holds the same values as {theirs}, which is for training. "
            "Remove the copies, and cut no two tasks from the same frames"
        )
