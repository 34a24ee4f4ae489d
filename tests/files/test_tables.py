import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import mmwrite
from scipy.sparse import coo_array

from iclops.common.errors import IclopsError
from iclops.files.matrices import read_matrices
from iclops.files.tables import read_labelled, read_numbers

VALUES = np.array([[1.5, -2.25, 3e-7], [4.125, 5.0, 6000.5], [-0.5, 8.75, 9.0]])


@given(
    width=st.integers(1, 3),
    dialect=st.sampled_from(
        [(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (" ", "."), (" ", ",")]
    ),
    header=st.sampled_from(["none", "names", "numbers", "index"]),
    title=st.sampled_from(
        ["", "My first run of samples\n", "# saved by me\n\n", "Données brutes\n"]
    ),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
)
@pytest.mark.parametrize("repeat", range(4))
def test_every_way_of_saving_gives_the_same_numbers(
    tmp_path_factory, repeat, width, dialect, header, title, ending, encoding
):
    values = np.roll(VALUES, repeat)[:, :width]
    table = pd.DataFrame(values, columns=None if header == "numbers" else list("abc")[:width])
    index = header == "index" and dialect[0] != " "
    text = table.to_csv(sep=dialect[0], decimal=dialect[1], header=header != "none", index=index)
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes((title + text).replace("\n", ending).encode(encoding))
    np.testing.assert_array_equal(read_numbers(path, width), values)


def test_binary_formats_and_aligned_text(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    np.savez(tmp_path / "a.npz", anything=VALUES)
    np.savetxt(tmp_path / "a.txt", VALUES, "%16.8e", header="x y z")
    table = pd.DataFrame(VALUES, index=[5, 2, 9], columns=list("abc"))
    table.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "printed.txt").write_text(table.reset_index(drop=True).to_string())
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_numbers(path, 3), VALUES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n\n3,nan\n", "line 4, column b: nan is not a finite"),
        ("1,2\n3\n5,6\n", "line 2: 1 values"),
        ("1,2\n3,4,5\n5,6\n", "line 2: 3 values"),
        ("1,\n3,4\n5,6\n", "line 1, column 2: the value is missing"),
        ("#DIV/0!,2\n3,4\n5,6\n", "line 1, column 1: '#DIV/0!' is not a number"),
        ("1,2,3\n4,5,6\n", "3 columns, expected 2; .*transpose"),
        ("1,234;5\n2,000;7\n", "decimals or thousands"),
        ("1.5;2,5\n3;4\n", "one decimal mark"),
        ("0,1\n2,3\n", "header or a row of data"),
        ("\n", "no rows"),
    ],
)
def test_a_fault_is_named_with_its_file_and_row(tmp_path, text, cause):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(IclopsError, match=rf"mine\.csv.*{cause}"):
        read_numbers(tmp_path / "mine.csv", 2)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(IclopsError, match="never loaded"):
        read_numbers(tmp_path / "objects.npy")


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("x,Class\n0.5,1\n2,7\n", None),
        (";kind;x\n0;1;0,5\n1;7;2\n", "Kind"),
        ("0.5,1\n2,7\n", "2"),
    ],
)
def test_the_class_column_is_found(tmp_path, text, column):
    (tmp_path / "mine.csv").write_text(text)
    values, labels, *_ = read_labelled(tmp_path / "mine.csv", column)
    assert (values.tolist(), labels.tolist()) == ([[0.5], [2]], ["1", "7"])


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


def test_odd_names_are_neither_dropped_nor_merged(tmp_path):
    (tmp_path / "a.csv").write_text("class,400,500\n#1,0.5,2\n#2,1,3\n")
    values, labels, *_ = read_labelled(tmp_path / "a.csv", None)
    assert (values.tolist(), labels.tolist()) == ([[0.5, 2], [1, 3]], ["#1", "#2"])
    table = pd.DataFrame({"id": [7, 9], "x": [0.5, 1], "label": [1000001, 1000002]})
    table.set_index("id").to_parquet(tmp_path / "a.parquet")
    values, labels, *_ = read_labelled(tmp_path / "a.parquet", None)
    assert (values.tolist(), labels.tolist()) == ([[0.5], [1]], ["1000001", "1000002"])
