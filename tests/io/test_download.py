import gzip
import hashlib

import pytest

from iclops.core.errors import IclopsError
from iclops.io.steps.download import download
from support import closed_port, mirror

FILES = {"data.gz": gzip.compress(b"the right bytes" * 1000)}
CHECKSUMS = {name: f"md5:{hashlib.md5(content).hexdigest()}" for name, content in FILES.items()}
FAULTS = {"403": "403", "404": "404", "cut": "Connection broken", "wrong": "does not match"}


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_mirror_is_named_and_leaves_no_file(tmp_path, fault):
    with mirror(FILES) as (url, _), pytest.raises(IclopsError, match=FAULTS[fault]) as caught:
        download("set", CHECKSUMS, [f"{url}/{fault}/"], tmp_path)
    assert "Get data.gz" in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_the_next_mirror_is_tried_and_the_file_is_kept(tmp_path):
    tmp_path /= "new"
    with mirror(FILES) as (url, requests):
        for _ in range(2):
            download("set", CHECKSUMS, [f"{url}/{name}" for name in (*FAULTS, "good")], tmp_path)
    assert (tmp_path / "data.gz").read_bytes() == FILES["data.gz"]
    assert len(requests) == 2 + 2 * 4 + 1  # only cut and wrong files are asked for again
    (tmp_path / "plain").touch()
    assert (tmp_path / "data.gz").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("fault", ["503-once", "cut-once", "unsized-once", "labelled-gzip"])
def test_a_passing_fault_or_a_content_encoding_is_no_failure(tmp_path, fault):
    with mirror(FILES) as (url, _):
        download("set", CHECKSUMS, [f"{url}/{fault}"], tmp_path)
    assert (tmp_path / "data.gz").read_bytes() == FILES["data.gz"]


def test_a_file_that_the_server_compresses_is_unpacked(tmp_path):
    with mirror({"data.pt": FILES["data.gz"]}) as (url, _):
        download("set", {"data.pt": CHECKSUMS["data.gz"]}, [f"{url}/compressed"], tmp_path)
    assert (tmp_path / "data.pt").read_bytes() == FILES["data.gz"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mirror/data", "Invalid URL"),
        ("htp://mirror", "No connection adapters"),
        ("http://[", "Failed to parse"),
        ("http://127.0.0.1:x", "Failed to parse"),
    ],
)
def test_a_bad_url_is_called_that(tmp_path, url, cause):
    with pytest.raises(IclopsError, match=cause):
        download("set", CHECKSUMS, [url], tmp_path)


def test_with_no_network_it_says_what_to_put_where(tmp_path):
    with closed_port() as url, pytest.raises(IclopsError, match=r"data\.gz.*data_dir"):
        download("set", CHECKSUMS, [url], tmp_path)
