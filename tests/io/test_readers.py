import gzip
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from iclops.core.dataset import class_indices
from iclops.core.errors import IclopsError
from iclops.io.catalogue import CATALOGUE, IDX_FILES, find_local
from iclops.io.datasets import read
from iclops.io.splits import for_tuning, labelled
from support import idx_files

TETRAHEDRON = "4 4 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 2 1\n3 0 1 3\n3 0 3 2\n3 1 2 3\n"


def test_mnist_sample_has_a_fixed_stratified_split():
    data = read(None, "mnist-sample")
    assert data.x_train.shape == (4000, 28, 28, 1)
    assert list(np.bincount(data.y_test)) == [100] * 10
    assert not {image.tobytes() for image in data.x_train} & {i.tobytes() for i in data.x_test}
    tuning = for_tuning(data)
    assert {i.tobytes() for i in [*tuning.x_train, *tuning.x_test]} == {
        i.tobytes() for i in data.x_train
    }


def test_a_class_that_validation_leaves_no_training_samples_is_named(rng):
    data = labelled("a.csv", rng.standard_normal((24, 2)), np.repeat(["p", "q"], [20, 4]), None)
    with pytest.raises(IclopsError, match="validation: class 'q' has 0 training samples"):
        for_tuning(data)


@pytest.mark.parametrize("zipped", [True, False])
def test_idx_files(tmp_path, zipped):
    for name, content in idx_files().items():
        (tmp_path / (name if zipped else name[:-3])).write_bytes(
            content if zipped else gzip.decompress(content)
        )
    data = read(tmp_path, "fashion-mnist")
    assert data.classes[5] == "sandal"
    np.testing.assert_array_equal(data.x_test[:, 0, 0, 0], 20 * data.y_test)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-20], "cut short"),
        (lambda data: gzip.decompress(data)[:-1], "not the stated"),
        (lambda data: b"<html>Forbidden</html>", "not an IDX file"),
    ],
)
def test_a_damaged_idx_file_is_named(tmp_path, spoil, cause):
    for name, content in idx_files().items():
        (tmp_path / name).write_bytes(spoil(content) if IDX_FILES["x_test"] in name else content)
    with pytest.raises(IclopsError, match=f"t10k-images.*{cause}"):
        read(tmp_path, "mnist")


def test_modelnet_as_a_zip_and_as_a_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "shapes.zip", "w") as archive:
        for name in ("bed", "sofa"):
            for split, number, header in [
                (s, n, h) for s in ("train", "test") for n, h in enumerate(("OFF\n", "OFF"))
            ]:
                archive.writestr(
                    f"Net/{name}/{split}/{name}{split}{number}.off", header + TETRAHEDRON
                )
                archive.writestr(f"__MACOSX/Net/{name}/{split}/._{number}.off", "junk")
    shutil.unpack_archive(tmp_path / "shapes.zip", tmp_path / "unpacked")
    zipped, unpacked = read(tmp_path / "shapes.zip"), read(tmp_path / "unpacked")
    assert (zipped.classes, zipped.x_test.shape) == (["bed", "sofa"], (4, 512, 3))
    np.testing.assert_array_equal(zipped.x_train, unpacked.x_train)
    np.testing.assert_allclose(zipped.x_train.mean(axis=1), 0, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(zipped.x_train, axis=2).max(axis=1), 1, rtol=1e-6)
    (tmp_path / "unpacked/Net/bed/test/broken.off").write_text("OFF\n4 4 0\n0 0")
    with pytest.raises(IclopsError, match=r"broken\.off"):
        read(tmp_path / "unpacked")


def test_class_folders_of_images(tmp_path):
    for name, mode, colour in (("10", "L", 7), ("9", "RGBA", (1, 2, 3, 255))):
        (tmp_path / name).mkdir()
        for number in range(5):
            Image.new(mode, (6, 4), colour).save(tmp_path / name / f"{number}.png")
    data = read(tmp_path)
    assert (data.classes, data.x_train.shape) == (["9", "10"], (6, 4, 6, 3))
    assert data.x_test[data.y_test == 1].mean() == 7
    Image.new("L", (5, 5)).save(tmp_path / "9" / "odd.png")
    with pytest.raises(IclopsError, match=r"odd\.png: has shape"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": np.ones((8, 2))}, "expected the arrays"),
        ({"x": np.ones((8, 2)), "y": np.ones(7)}, "8 samples"),
        ({"x": np.full((8, 2), np.nan), "y": np.ones(8)}, "sample 1"),
        ({"x": np.ones((8, 2)), "y": np.arange(8) // 7}, "class '1' has"),
        ({"x": np.ones((8, 2)), "y": np.array([{}] * 8)}, "never loaded"),
    ],
)
def test_a_bad_npz_is_named(tmp_path, arrays, cause):
    np.savez(tmp_path / "mine.npz", **arrays)
    with pytest.raises(IclopsError, match=rf"mine\.npz.*{cause}"):
        read(tmp_path / "mine.npz")


def test_classes_by_name_or_number():
    clothes = CATALOGUE["fashion-mnist"].classes
    assert class_indices(["Ankle_Boot", "4"], clothes) == [4, 9]
    assert class_indices(["1"], ["1", "2", "3"]) == [0]  # a name comes before a number
    with pytest.raises(IclopsError, match="did you mean 'sandal'"):
        class_indices(["sandle"], clothes)


def test_data_dir_comes_before_the_variable(tmp_path, monkeypatch):
    for folder in ("first/MNIST", "second/mnist", "second/ModelNet10"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "file").touch()
    monkeypatch.setenv("ICLOPS_DATA", str(tmp_path / "second"))
    assert find_local("mnist", str(tmp_path / "first")) == tmp_path / "first/MNIST"
    assert find_local("modelnet10", str(tmp_path / "first")) == tmp_path / "second/ModelNet10"


def test_linked_classes_count_and_unknown_splits_are_refused(tmp_path):
    for name in ("set/a", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
        for number in range(4):
            Image.new("L", (4, 4)).save(tmp_path / name / f"{number}.png")
    (tmp_path / "set/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/old.zip").touch()
    assert read(tmp_path / "set").classes == ["a", "b"]
    shutil.copytree(tmp_path / "elsewhere", tmp_path / "set/val/a")
    with pytest.raises(IclopsError, match="the only splits"):
        read(tmp_path / "set")


@pytest.mark.parametrize(("wanted", "classes"), [("B+", ["A", "B-"]), ("0", ["1", "2", "3"])])
def test_a_near_name_holds_out_nothing(wanted, classes):
    with pytest.raises(IclopsError, match="no class"):
        class_indices([wanted], classes)
