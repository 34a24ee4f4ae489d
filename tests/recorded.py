"""Small recordings, and the ways to save and read them that several tests share."""

import h5py
import numpy as np
import xarray as xr

from iclops.io.recordings import open_recording

FRAMES = np.random.default_rng(0).standard_normal((4, 7, 10))
PLANES = np.random.default_rng(1).standard_normal((3, 7, 6, 5, 2))
SMOOTH = np.sin(np.tensordot([0.1, 0.2, 0.3], np.indices((12, 14, 9)), 1))
TIMES, PLACES = np.arange(7.0), np.arange(10.0)


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array


def read(path, names=(), axes=(), every=1, stride=1, periodic=False):
    recording = open_recording(path, names, axes, every, stride, periodic)
    tasks = (fields for fields, _ in recording.read(range(recording.tasks)))
    return [np.array(f) for f in zip(*tasks, strict=True)]


def labelled(frames=FRAMES, dims=("run", "time", "x"), **coordinates):
    return xr.Dataset({"u": (dims, frames)}, coordinates)


def linked(path):
    hdf5(path.with_name("more.h5"), **{f"{n}/data": FRAMES[n] for n in (2, 3)})
    links = {f"{n}": h5py.ExternalLink("more.h5", f"/{n}") for n in (2, 3)}
    hdf5(path, **{f"{n}/data": FRAMES[n] for n in (0, 1)}, **links, last=h5py.SoftLink("/1"))


def virtual(path, parts=4):
    layout = h5py.VirtualLayout(FRAMES.shape, float)
    for n in range(parts):
        hdf5(path.with_name(f"rank{n}.h5"), u=FRAMES[n])
        layout[n] = h5py.VirtualSource(f"rank{n}.h5", "u", FRAMES[n].shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("u", layout)


def with_value(value):
    frames = FRAMES.copy()
    frames[2, 4, 3] = value
    return frames
