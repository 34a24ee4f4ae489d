"""Values that are packed, masked or missing, and files that are read in pieces."""

import tracemalloc

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iclops.core.errors import IclopsError
from iclops.io import recorded_array
from iclops.io.recordings import open_recording
from recorded import (
    FRAMES,
    PLANES,
    hdf5,
    labelled,
    linked,
    read,
    virtual,
    with_value,
)


@pytest.mark.parametrize("save", [np.savez_compressed, hdf5], ids=["npz", "hdf5"])
def test_a_large_file_is_never_in_memory_whole(tmp_path, save):
    save(tmp_path / "large.npz", u=np.ones((64, 64, 512)))
    tracemalloc.start()
    total = sum(
        u.sum() for (u,), _ in open_recording(tmp_path / "large.npz", (), (), 1, 1).read(range(64))
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 64 * 64 * 512
    assert peak < 8 * total / 8


@pytest.mark.parametrize("name", ["u.nc", "u.zarr", "u.h5"])
@pytest.mark.filterwarnings("ignore:Consolidated")
def test_packed_values_are_unpacked_and_a_fill_value_is_refused(tmp_path, name):
    packing = {"scale_factor": np.float32(0.5**10), "add_offset": np.float32(1e5), "_FillValue": -1}

    def save(codes):
        if name == "u.h5":
            hdf5(tmp_path / name, u=codes)
            with h5py.File(tmp_path / name, "a") as file:
                file["u"].attrs.update(packing)
        else:
            data = labelled(codes)
            data.u.attrs.update(packing)
            (data.to_zarr if name == "u.zarr" else data.to_netcdf)(tmp_path / name, mode="w")

    codes = np.arange(280, dtype=np.int16).reshape(FRAMES.shape)
    save(codes)
    np.testing.assert_array_equal(read(tmp_path / name)[0][..., 0], 1e5 + codes / 1024)
    codes[1, 2, 3] = -1
    save(codes)
    with pytest.raises(IclopsError, match="u, task 2, frame 3: nan"):
        read(tmp_path / name)


def test_a_value_outside_the_valid_range_is_refused(tmp_path):
    data = labelled(with_value(7))
    data.u.attrs["valid_range"] = [-5.0, 5.0]
    data.to_netcdf(tmp_path / "u.nc")
    with pytest.raises(IclopsError, match="u, task 3, frame 5: nan"):
        read(tmp_path / "u.nc")


def test_a_part_that_is_missing_or_was_never_written_is_named(tmp_path):
    def refused(message):
        with pytest.raises(IclopsError, match=message):
            read(tmp_path / "all.h5")

    virtual(tmp_path / "all.h5")
    (tmp_path / "rank3.h5").unlink()
    refused(r"all.h5, u: it takes a part from rank3\.h5, which is missing")
    virtual(tmp_path / "all.h5", parts=3)
    refused("a part of this virtual array has no source")
    linked(tmp_path / "all.h5")
    (tmp_path / "more.h5").unlink()
    refused(r"2 links to more\.h5")
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_dataset("u", FRAMES.shape, float, chunks=(1, 7, 10))[:3] = FRAMES[:3]
    refused("never written")


@given(st.permutations(range(5)), st.integers(1, 3), st.integers(1, 3), st.integers(1, 2000))
def test_reading_in_pieces_gives_what_indexing_does(tmp_path_factory, order, every, stride, most):
    path = tmp_path_factory.mktemp("pieces") / "u.npz"
    np.savez(path, u=PLANES.transpose(order))
    axes = [("task", "time", "x", "y", "channel")[at] for at in order]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorded_array, "_MOST_BLOCK", most)
        found = read(path, axes=axes, every=every, stride=stride)
    np.testing.assert_array_equal(found, [PLANES[:, ::every, ::stride, ::stride]])


def test_a_compressed_chunk_is_unpacked_once(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "u.h5", "w") as file:
        file.create_dataset("u", data=np.ones((40, 64, 512)), chunks=(20, 4, 16), compression=1)
    recording = open_recording(tmp_path / "u.h5", (), ("task", "time", "x"), 1, 2)
    asked, take = [], h5py.Dataset.__getitem__
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda d, at: asked.append(at) or take(d, at))
    assert len(list(recording.read(range(40)))) == 40
    assert [index[0] for index in asked] == [slice(0, 20, 1), slice(20, 40, 1)]


def test_a_pulse_that_leaves_the_grid_is_no_unwritten_frame(tmp_path):
    np.save(tmp_path / "u.npy", pulses := np.eye(7, 10, 5) * FRAMES)
    np.testing.assert_array_equal(read(tmp_path / "u.npy"), [pulses[..., None]])


@pytest.mark.parametrize("limits", [np.int16([-9, 9]), np.float32([-32767, 32767]), "unknown"])
def test_a_valid_range_is_of_packed_or_unpacked_values_whatever_its_type(tmp_path, limits):
    codes = np.int16(1000 * FRAMES)
    codes[0, 0, 0] = -32767
    data = labelled(codes)
    ends = ["no", "limit"] if isinstance(limits, str) else limits
    data.u.attrs = {"scale_factor": 0.5**12, "valid_min": ends[0], "valid_max": ends[1]}
    data.to_netcdf(tmp_path / "u.nc")
    np.testing.assert_array_equal(read(tmp_path / "u.nc")[0][..., 0], codes / 4096)
