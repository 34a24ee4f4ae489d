import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from iclops.core.errors import IclopsError
from iclops.io.columns import lined_up
from iclops.io.datasets import read
from iclops.io.tables import open_table, read_labelled

VALUES = np.array([[1.5, -2.25, 3e-7], [4.125, 5.0, 6000.5], [-0.5, 8.75, 9.0]])


def read_numbers(path, width=None):
    table = open_table(path, width)
    return lined_up(table, None, width or table.width).values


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
        ("class,400,500\n", "no row holds numbers"),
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


def test_odd_names_are_neither_dropped_nor_merged(tmp_path):
    (tmp_path / "a.csv").write_text("class,400,500\n#1,0.5,2\n#2,1,3\n")
    values, labels, *_ = read_labelled(tmp_path / "a.csv", None)
    assert (values.tolist(), labels.tolist()) == ([[0.5, 2], [1, 3]], ["#1", "#2"])
    table = pd.DataFrame({"id": [7, 9], "x": [0.5, 1], "label": [1000001, 1000002]})
    table.set_index("id").to_parquet(tmp_path / "a.parquet")
    values, labels, *_ = read_labelled(tmp_path / "a.parquet", None)
    assert (values.tolist(), labels.tolist()) == ([[0.5], [1]], ["1000001", "1000002"])


def labelled_table(tmp_path, text, *keys):
    (tmp_path / "mine.csv").write_text(text)
    return read_labelled(tmp_path / "mine.csv", *keys or [None])


AWKWARD = ["class", "label", "#blue team", "#1", "NA", "007", "7", "a,b", "a;b", 'a"b', "=1", "猫"]
WORDS = st.sampled_from([*AWKWARD, "a b", "a\nb", "-", "1.5", "x", "12345678901234567890"])


@settings(max_examples=400)
@given(
    values=arrays(
        float,
        st.tuples(st.integers(3, 6), st.integers(1, 3)),
        elements=st.floats(-1e9, 1e9) | st.integers(-3, 3).map(float),
    ),
    labels=st.lists(WORDS, min_size=6, max_size=6),
    names=st.permutations(["u", "a b", "x (mm)", "#", "é", "400", "a,b"]),
    class_first=st.booleans(),
    dialect=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", "."), (" ", ".")]),
    index=st.booleans(),
    name=st.sampled_from(["a.csv", "a.csv", "a.csv.gz", "a.txt.xz", "a.parquet"]),
)
def test_what_pandas_writes_comes_back_equal_or_is_refused(
    tmp_path_factory, values, labels, names, class_first, dialect, index, name
):
    table, labels = pd.DataFrame(values, columns=names[: values.shape[1]]), labels[: len(values)]
    table.insert(0 if class_first else values.shape[1], "class", labels)
    assume((table.columns[0], dialect[0]) != ("#", " "))  # that header is a comment
    path = tmp_path_factory.getbasetemp() / name
    if name.endswith("parquet"):
        table.to_parquet(path, index=index)
    else:
        table.to_csv(path, sep=dialect[0], decimal=dialect[1], index=index)
    try:
        found = read_labelled(path, None)
    except IclopsError:
        # Only an awkward table may be refused.
        assert {*labels, *table.columns} & {*AWKWARD, "a\nb", "#", "400"} - {"class"} or (
            "class" in labels or (index and dialect[0] == " ")
        )
    else:
        assert (found.values.tolist(), found.labels.tolist()) == (values.tolist(), labels)
        assert found.names == names[: values.shape[1]]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("label,x\n#blue team,1\n#blue team,2\nred,3\n", ["#blue team", "#blue team", "red"]),
        ("label,x\n#a b,1\n#c d,2\n#c d,3\n", ["#a b", "#c d", "#c d"]),
        ("label,x\n# red,9\nred,1\nred,2\n# the last\nred,3\n", ["red"] * 3),
        ("x,kind\n1,class\n2,class\n3,function\n", ["class", "class", "function"]),
        ("Run 5\nBy: me\nx,class,notes\n1,a,\n2,b,\n3,b,\n", ["a", "b", "b"]),
    ],
)
def test_no_row_is_taken_for_a_comment_or_a_title(tmp_path, text, labels):
    found = labelled_table(tmp_path, text)
    assert (found.values.ravel().tolist(), found.labels.tolist()) == ([1, 2, 3], labels)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,kind\n<0.1,7.5,a\n<0.1,3,a\n<0.1,4,a\n1,2,a\n2,3,b\n", "line 2, column x: '<0.1'"),
        ("x,y,kind\nn.d.,n.d.,a\n1,2,a\n2,3,b\n", "line 2, column x: 'n.d.'"),
        ("<0.1,7.5,c\n1,2,a\n2,3,b\n", "line 1, column 1"),
        ("u,site,lab,class\n1,north,one,p\n2,north,one,q\n", "site, lab; .*feature_columns"),
        ("u,class\n1,p\n1/3,q\n2,q\n", "line 3, column u: '1/3' is not"),
        ("u,class\n1,p\n9.97e36,q\n2,q\n", "line 3, column u: 9.97e.36 .*fill value"),
        ('u,class\n1,"p\n2,q\n3,q\n', "quotation mark"),
        ("a,b,class\n1.5 mm,2.5 mm,c\n1,2,p\n2,3,q\n", "line 2, column a: '1.5 mm'"),
        ("a,b,class\n1.5;2.5;c\n1,2,p\n2,3,q\n", "line 2: 1 values"),
        ("u,class\n0,p\n9.96921e36,q\n0,q\n", "line 3, column u: .*fill value"),
        ("400,class\n1.5,class\n2.5,b\n", "header or a row"),
    ],
)
def test_a_faulty_row_is_named_and_not_dropped(tmp_path, text, cause):
    with pytest.raises(IclopsError, match=cause):
        labelled_table(tmp_path, text)


def test_keys_choose_the_columns_and_an_id_is_passed_over(tmp_path, notes):
    text = "Id,u,v,site,kind\n" + "".join(
        f"{n},{n / 8},{-n / 4},north,{n % 2}\n" for n in range(12)
    )
    found = labelled_table(tmp_path, text, "Kind", ["V", "2"])
    assert (found.names, found.values[2].tolist(), notes) == (["v", "u"], [-0.5, 0.25], [])
    assert found.passed_over == ["columns Id, site"]
    text = text.replace("north", "5.5")
    assert labelled_table(tmp_path, text.replace("0.375", "-7000"), "kind").names == [
        "u",
        "v",
        "site",
    ]
    assert "column Id looks like an id, and is passed over" in notes[0]
    assert "line 5, column u: -7000 lies far" in notes[1]
    with pytest.raises(IclopsError, match="line 5, column u: -9999 lies far"):
        labelled_table(tmp_path, text.replace("0.375", "-9999"), "kind")
    with pytest.raises(IclopsError, match=r"column weight looks like a weight.*feature_columns"):
        labelled_table(tmp_path, text.replace("site", "weight"), "kind")


def test_what_is_passed_over_is_said(tmp_path, notes):
    (tmp_path / "a.csv").write_text("Results\n# by me\n,a,b\n0,1.5,2\n,,\n1,3,4\n")
    assert read_numbers(tmp_path / "a.csv").tolist() == [[1.5, 2], [3, 4]]
    assert notes.pop().endswith(
        "2 rows of 2 columns (a, b); passed over line 1 (title), 1 comment, 1 empty row, the index"
    )
    (tmp_path / "a.csv").write_text("1,2,3\n1.5,2.5,3.5\n")
    read_numbers(tmp_path / "a.csv")
    assert "line 1: '1, 2, 3' is taken as a header" in notes[0]


def test_parquet_is_read_as_pandas_reads_it(tmp_path):
    table = pd.DataFrame({"a": [[1.0, 2], [3, 4]], "label": ["x", "y"], "b": [5, 6]})
    table.set_index("label").to_parquet(tmp_path / "a.parquet")
    values, labels, names, *_ = read_labelled(tmp_path / "a.parquet", None)
    assert (values.tolist(), labels.tolist()) == ([[1, 2, 5], [3, 4, 6]], ["x", "y"])
    assert names == ["a[0]", "a[1]", "b"]


def test_long_class_ids_stay_apart(tmp_path):
    ids = ["9", "98765432109876543210", "98765432109876543211"]
    (tmp_path / "a.csv").write_text(
        "x,class\n" + "".join(f"0.{n},{i}\n" for i in ids for n in "1234")
    )
    assert read(tmp_path / "a.csv").classes == ids


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.parquet", "a.npz"])
def test_a_damaged_table_is_named(tmp_path, name):
    path = tmp_path / name
    writers = {".parquet": pd.DataFrame(VALUES).to_parquet, ".npz": lambda p: np.savez(p, VALUES)}
    writers.get(path.suffix, pd.DataFrame(VALUES).to_csv)(path)
    np.testing.assert_array_equal(read_numbers(path), VALUES)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(IclopsError, match=name):
        read_numbers(path)


@pytest.mark.parametrize(
    "text",
    [
        "# class,b,a\n# units: N\n\np,1.5,2\nq,3.5,4\nq,5.5,6\n",
        "class,b,a\n,N,N\np,1.5,2\nq,3.5,4\nq,5.5,6\n",
        "class,b,a,comment\np,1.5,2,bad run\nq,3.5,4,\nq,5.5,6,\n",
        'class,b,a,"x\n(mm)"\np,1.5,2,0\nq,3.5,4,0\nq,5.5,6,0\n',
        "class,b,a\np,1.5,2\n# batches 1, 2, 3\nq,3.5,4\nq,5.5,6\n",
        "class,a,b\np;x,2,1.5\nq;x,4,3.5\nq;x,6,5.5\n",
    ],
)
def test_the_names_are_found_among_units_and_comments(tmp_path, text):
    found = labelled_table(tmp_path, text, None, ["a", "b"])
    assert found.values.tolist() == [[2, 1.5], [4, 3.5], [6, 5.5]]


def test_a_header_that_could_be_data_gets_a_warning(tmp_path, notes):
    (tmp_path / "a.csv").write_text("1/3,2/3\n1.5,2.5\n3.5,4.5\n")
    read_numbers(tmp_path / "a.csv")
    assert "line 1: '1/3, 2/3' is taken as the header" in notes[0]
