import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import mmwrite, savemat
from scipy.sparse import coo_array, csr_array, save_npz

from iclops.core.arrays import invert
from iclops.core.errors import IclopsError
from iclops.io.matrices import read_matrices

MARKET = "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 40\n1 2 -0.5\n2 2 3\n"


def test_matrices_in_every_format(tmp_path, rng):
    stack = 3 * np.eye(3) + rng.uniform(-1, 1, (4, 3, 3))
    np.save(tmp_path / "stack.npy", stack)
    np.savez(tmp_path / "each.npz", *stack)
    mmwrite(tmp_path / "tall.mtx", np.concatenate(stack))
    (tmp_path / "folder").mkdir()
    for index, matrix in enumerate(stack):
        mmwrite(tmp_path / "folder" / f"{index}.mtx", coo_array(matrix))
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_matrices(path), stack)


@pytest.mark.parametrize(
    ("value", "cause"), [(0, "matrix 3 is singular"), (np.nan, "matrix 3, row 2")]
)
def test_a_bad_matrix_is_named(tmp_path, value, cause):
    stack = np.tile(np.eye(2), (4, 1, 1))
    stack[2, 1, 1] = value
    np.save(tmp_path / "stack.npy", stack)
    with pytest.raises(IclopsError, match=rf"stack\.npy: {cause}"):
        read_matrices(tmp_path / "stack.npy")


def test_compressed_sparse_and_matlab_files(tmp_path, rng):
    stack = 3 * np.eye(3) + rng.uniform(-1, 1, (2, 3, 3))
    for folder in ("gzipped", "sparse"):
        (tmp_path / folder).mkdir()
    for index, matrix in enumerate(stack):
        with gzip.open(tmp_path / f"gzipped/{index}.mtx.gz", "wb") as file:
            mmwrite(file, matrix)
        save_npz(tmp_path / f"sparse/{index}.npz", csr_array(matrix))
    savemat(tmp_path / "pages.mat", {"A": stack.transpose(1, 2, 0), "h": 0.1})
    savemat(tmp_path / "cells.mat", {"A": np.array([*map(csr_array, stack)], object)})
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_matrices(path), stack)


@given(seed=st.integers(0, 10**6), sign=st.sampled_from([0, 1, -1]), sparse=st.booleans())
def test_what_scipy_writes_comes_back(tmp_path_factory, seed, sign, sparse):
    """SciPy stores one triangle of a symmetric or skew-symmetric matrix."""
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "a.mtx"
    matrix = rng.standard_normal((4, 4)) * 10.0 ** rng.integers(-30, 30)
    matrix += sign * matrix.T
    mmwrite(path, coo_array(matrix) if sparse else matrix)
    np.testing.assert_allclose(read_matrices(path, path), [matrix, matrix], rtol=1e-15)


@pytest.mark.parametrize(
    "changes",
    [
        {" 40": " 4.0D+01", "-0.5": "-5.0d-01"},
        {" 40": " +4e+01"},
        {"real": "integer", " 40": " 4e1"},
        {"MatrixMarket": "matrixmarket", "general": "GENERAL"},
        {"\n1 2": "\n\n% a remark\n\t1\t2", "\n": "\r\n"},
    ],
)
def test_matrix_market_as_programs_write_it(tmp_path, changes):
    text = MARKET
    for old, new in changes.items():
        text = text.replace(old, new)
    (tmp_path / "two.mtx").write_text(text + MARKET)
    assert read_matrices(tmp_path / "two.mtx").tolist() == [[[40, -0.5], [0, 3]]] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MARKET.replace(" 40", " 1/3"), "line 3: .*'1 1 1/3'"),
        (MARKET.replace("-0.5", "-0,5"), "line 4: .*decimal point"),
        (MARKET.replace(" 40", " 40 2"), "line 3"),
        (MARKET.replace("1 2 ", "1 3 "), "not a sound"),
        (MARKET.replace("general", "symmetric").replace("2 2 3\n1", "2 2 4\n2 1 7\n1"), "both"),
        (MARKET.replace("2 2 3\n1", "9999 9999 3\n1"), "limit is 1024"),
        (MARKET.replace("2 2 3\n1", "999999488 1024 3\n1"), "when dense, the limit"),
        ("%%MatrixMarket matrix array real symmetric\n2 2\n4\n1\n", "3 entries are promised"),
    ],
)
def test_a_faulty_matrix_market_file_is_named(tmp_path, text, cause):
    (tmp_path / "bad.mtx").write_text(text)
    with pytest.raises(IclopsError, match=rf"bad\.mtx.*{cause}"):
        read_matrices(tmp_path / "bad.mtx")


def test_nothing_in_a_folder_is_passed_over_or_added_up_unsaid(tmp_path, notes):
    (tmp_path / "a.mtx").write_text(MARKET)
    (tmp_path / "b.mtx").write_text(MARKET.replace("2 2 3\n1", "2 2 4\n1 1 2\n1"))
    (tmp_path / "c.rua").touch()
    assert read_matrices(tmp_path)[:, 0, 0].tolist() == [40, 42]
    assert "passed over c.rua" in notes[0]
    assert "1 entries repeat" in notes[1]
    assert notes[2] == f"Read {tmp_path}: 2 matrices of size 2, from 2 files"


def test_a_penalty_is_not_singular_but_scaling_hides_no_singular_matrix():
    (inverse,) = invert(np.array([[[1e30, -1, 0], [-1, 2, -1], [0, -1, 2]]]), "A")
    np.testing.assert_allclose(inverse[1:, 1:], np.array([[2, 1], [1, 2]]) / 3, rtol=1e-14)
    assert inverse[0, 0] * 1e30 == pytest.approx(1)
    with pytest.raises(IclopsError, match="singular"):
        invert(np.array([[[1e30, 1e30], [1, 1 + 1e-15]]]), "A")


@pytest.mark.filterwarnings("error")
def test_imaginary_parts_that_are_only_rounding_are_dropped(tmp_path, rng):
    matrices = rng.standard_normal((3, 2, 2))
    np.save(tmp_path / "a.npy", matrices + 1e-14j)
    np.testing.assert_array_equal(read_matrices(tmp_path / "a.npy"), matrices)
