import pytest

from iclops.core.errors import IclopsError
from iclops.io.text import read_text


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize(
    "text",
    ["µ,b\n1,2\n", "# Café\n", "€\t°C\n1\t2\n", "1,a\n" * 60_000 + "2,é\n"],
    ids=["micro", "comment", "euro", "late"],
)
def test_one_odd_letter_is_read_in_any_encoding(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.csv") == text


@pytest.mark.parametrize(
    ("data", "text"), [(b"", ""), (b"1,2\r\n\x1a", "1,2\n"), (b"\x81,b\n1,2\n", "\x81,b\n1,2\n")]
)
def test_an_empty_file_and_one_from_dos_are_text(tmp_path, data, text):
    (tmp_path / "a.csv").write_bytes(data)
    assert read_text(tmp_path / "a.csv") == text


@pytest.mark.parametrize("data", [b"PK\3\4\0\0abc", b"1,2\n" * 900 + b"\0\0", b"\xff\xfe1\0,"])
def test_other_bytes_are_no_text(tmp_path, data):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(IclopsError, match=r"a\.csv: not a text file"):
        read_text(tmp_path / "a.csv")
