"""Images and clouds are read as a viewer shows them, or refused with the cause."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from iclops.core.errors import IclopsError
from iclops.io.datasets import read
from iclops.io.folders import read_folder

BAR = np.zeros((8, 16), np.uint8)
BAR[:, :8] = 200
CORNERS, FACES = "0 0 0\n2 0 0\n0 1 0\n0 0 1\n", "3 0 2 1\n3 0 1 3\n3 0 3 2\n3 1 2 3\n"
OFF = f"OFF\n4 4 0\n{CORNERS}{FACES}"
PLY = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
    "property float z\nelement face 4\nproperty list uchar int vertex_indices\nend_header\n"
    f"{CORNERS}{FACES}"
)
FACET = "facet normal 0 0 1\nouter loop\nvertex 0 0 {0}\nvertex 1 0 {0}\nvertex 0 1 {0}\nendloop\n"
STL = "".join(f"solid s{z}\n{FACET.format(z)}endfacet\nendsolid s{z}\n" for z in (0, 1))


def fill(root, *folders, ending="png"):
    for folder in folders:
        (root / folder).mkdir(parents=True)
        for number in range(4):
            Image.fromarray(BAR).save(root / folder / f"{number}.{ending}")
    return root


def alone(folder, name, content):
    for old in folder.iterdir():
        old.unlink()
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_folder(folder)[0]


def test_depths_and_orientations_come_out_alike(tmp_path):
    exif = Image.Exif()
    exif[274] = 6  # the camera was turned
    Image.fromarray(np.rot90(BAR)).save(tmp_path / "turned.jpg", exif=exif, quality=100)
    for name in ("deep.png", "deep.pgm", "deep.tif"):
        Image.fromarray(BAR.astype(np.uint16) * 257).save(tmp_path / name)
    np.testing.assert_array_equal(read_folder(tmp_path)[..., 0], [BAR] * 4)
    (tmp_path / "turned.jpg").unlink()
    assert read_folder(tmp_path).max() == 200 * 257
    Image.fromarray(BAR / np.float32(255)).save(tmp_path / "float.tif")
    with pytest.raises(IclopsError, match="no common scale"):
        read_folder(tmp_path)


def test_ink_that_is_in_the_opacity(tmp_path):
    Image.fromarray(np.dstack([0 * BAR] * 3 + [BAR])).save(tmp_path / "ink.png")
    np.testing.assert_array_equal(read_folder(tmp_path)[..., 0], [BAR])
    Image.fromarray(255 - BAR).save(tmp_path / "paper.png")
    np.testing.assert_array_equal(read_folder(tmp_path)[..., 1], [255 - BAR] * 2)


def test_pages_and_deep_colours_are_refused(tmp_path):
    page = Image.fromarray(BAR)
    page.save(tmp_path / "stack.tif", save_all=True, append_images=[page])
    with pytest.raises(IclopsError, match=r"stack\.tif.*2 pages"):
        read_folder(tmp_path)
    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)
    chunks = [header, b"IDAT" + zlib.compress(b"\0" + b"\1\2" * 3), b"IEND"]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    for name, content in {
        "deep.png": b"\x89PNG\r\n\x1a\n" + b"".join(framed),
        "deep.ppm": b"P6 1 1 65535\n" + b"\1\2" * 3,
    }.items():
        with pytest.raises(IclopsError, match=f"{name}.*16 bits a colour"):
            alone(tmp_path, name, content)


def test_no_class_vanishes_unsaid(tmp_path, notes):
    fill(fill(tmp_path, "control", "test", "valid"), "grey", ending="pgm")
    (tmp_path / "phone").mkdir()
    (tmp_path / "phone/1.heic").touch()
    assert read(tmp_path).classes == ["control", "grey", "test", "valid"]
    assert notes[0].startswith("warning")
    assert "phone/1.heic" in notes[0]
    assert "16 images of 8 × 16 × 1, 8 of them for testing, in 4 classes" in notes[1]


def test_val_is_the_test_split_unless_there_is_one(tmp_path):
    data = read(fill(tmp_path, "train/a", "train/b", "val/a", "val/b"))
    assert (data.classes, len(data.x_train), len(data.x_test)) == (["a", "b"], 8, 8)
    data = read(fill(tmp_path, "test/a", "test/b"))
    assert (len(data.x_train), len(data.x_test)) == (16, 8)


def test_surfaces_in_parts_with_comments_or_without_faces(tmp_path):
    plain = alone(tmp_path, "a.off", OFF)
    commented = alone(tmp_path, "a.off", OFF.replace(" 0\n", " 0\n# the corners\n", 1))
    np.testing.assert_array_equal(commented, plain)
    assert len(np.unique(alone(tmp_path, "a.off", f"OFF\n4 0 0\n{CORNERS}"), axis=0)) == 4
    assert len(np.unique(alone(tmp_path, "a.stl", STL)[:, 2].round(4))) == 2
    vertices = "".join(f"v {line}\n" for line in CORNERS.splitlines())
    materials = "usemtl red\nf 1 3 2\nf 1 2 4\nusemtl blue\nf 1 4 3\nf 2 3 4\n"
    cloud = alone(tmp_path, "a.obj", vertices + materials)
    np.testing.assert_allclose(cloud.std(axis=0), plain.std(axis=0), rtol=0.15)


@pytest.mark.parametrize(("name", "text"), [("a.off", OFF), ("a.ply", PLY), ("a.stl", STL)])
def test_a_surface_that_is_cut_short_is_refused(tmp_path, name, text):
    assert alone(tmp_path, name, text).shape == (512, 3)
    ends = range(len(STL) // 2 + 16, len(STL) - 6) if text == STL else range(len(text) - 1)
    for end in ends:
        with pytest.raises(IclopsError, match=name):
            alone(tmp_path, name, text[:end])


def test_clouds_of_any_size_are_resampled(tmp_path, rng):
    for number in range(8):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        np.save(tmp_path / "ab"[number % 2] / f"{number}.npy", 7 + rng.random((60 + number, 3)))
    data = read(tmp_path)
    assert (data.x_train.shape, data.x_train.mean()) == ((4, 512, 3), pytest.approx(7.5, abs=0.1))
    assert read_folder(tmp_path, points=32).shape == (8, 32, 3)


def test_clouds_with_normals_are_not_taken_for_images(tmp_path, rng):
    clouds, path = rng.random((8, 64, 6)), tmp_path / "mine.npz"
    for layout in (clouds, clouds.transpose(0, 2, 1)):
        np.savez(path, x=layout, y=np.arange(8) % 2)
        with pytest.raises(IclopsError, match=r"set tasks\.samples"):
            read(path)
        assert read(path, kind="clouds").x_train.shape == (4, 64, 6)
        assert read(path, kind="images").x_train.shape == (4, *layout.shape[1:], 1)
    np.savez(path, x=clouds.cumsum(axis=1), y=np.arange(8) % 2)
    assert read(path).x_train.shape == (4, 64, 6, 1)


def test_a_fill_value_in_an_image_is_named(tmp_path, rng):
    images = rng.random((8, 5, 5), np.float32)
    images[2, 1, 1] = 9.96921e36
    np.savez(tmp_path / "sea.npz", x=images, y=np.arange(8) % 2)
    with pytest.raises(IclopsError, match=r"sample 3: 9.97e\+36 .*fill value"):
        read(tmp_path / "sea.npz")


def test_dark_and_light_ink_both_show(tmp_path):
    for grey in (0, 255):
        layers = np.dstack([np.full_like(BAR, grey), BAR])
        Image.fromarray(layers).save(tmp_path / f"{grey}.png")
    assert np.ptp(read_folder(tmp_path), axis=(1, 2, 3)).min() > 90


def test_relative_indices_count_back_from_their_face(tmp_path):
    def boxes(faces):
        parts = [f"v {x} 0 0\nv {x} 1 0\nv {x} 0 1\nf {face}\n" for x, face in enumerate(faces)]
        return alone(tmp_path, "a.obj", "".join(parts))

    np.testing.assert_array_equal(boxes(["-3 -2 -1"] * 2), boxes(["1 2 3", "4 5 6"]))


def test_a_hidden_class_folder_is_named(tmp_path, notes):
    read(fill(tmp_path, "a", "b", ".22 cal"))
    assert "hidden folders .22 cal" in notes[0]


def test_a_pentagon_among_triangles(tmp_path):
    corners = "0 0 0\n1 0 0\n2 1 0\n1 2 0\n0 1 0\n0 0 1\n"
    mixed = alone(tmp_path, "a.off", f"OFF\n6 2 0\n{corners}5 0 1 2 3 4\n3 0 1 5\n")
    split = f"OFF\n6 4 0\n{corners}3 0 1 2\n3 0 2 3\n3 0 3 4\n3 0 1 5\n"
    np.testing.assert_array_equal(mixed, alone(tmp_path, "a.off", split))
