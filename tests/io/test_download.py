import gzip
import hashlib

import pytest

from iclops.core.errors import IclopsError
from iclops.io.download import check_reachable, download
from support import closed_port, mirror

FILES = {"data.gz": gzip.compress(b"the right bytes" * 1000)}
CHECKSUMS = {name: f"md5:{hashlib.md5(content).hexdigest()}" for name, content in FILES.items()}
FAULTS = {"403": "403", "404": "404", "cut": "was cut", "wrong": "checksum is wrong"}


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("iclops.io.download.PAUSES", (0, 0, 0))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_mirror_is_named_and_leaves_no_file(tmp_path, fault):
    with mirror(FILES) as (url, _), pytest.raises(IclopsError, match=FAULTS[fault]) as caught:
        download("set", CHECKSUMS, [f"{url}/{fault}/"], tmp_path)
    assert "Get data.gz" in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_the_next_mirror_is_tried_and_the_file_is_kept(tmp_path):
    with mirror(FILES) as (url, requests):
        for _ in range(2):
            download("set", CHECKSUMS, [f"{url}/{name}" for name in (*FAULTS, "good")], tmp_path)
    assert (tmp_path / "data.gz").read_bytes() == FILES["data.gz"]
    assert len(requests) == len(FAULTS) + 3 + 1  # only the cut connection is tried again


@pytest.mark.parametrize(
    "fault", ["503-once", "cut-once", "unsized-once", "compressed", "labelled-gzip"]
)
def test_a_passing_fault_or_a_content_encoding_is_no_failure(tmp_path, fault):
    with mirror(FILES) as (url, _):
        download("set", CHECKSUMS, [f"{url}/{fault}"], tmp_path)
    assert (tmp_path / "data.gz").read_bytes() == FILES["data.gz"]


@pytest.mark.parametrize("url", ["mirror/data", "htp://mirror", "http://[", "http://127.0.0.1:x"])
def test_a_bad_url_is_called_that(tmp_path, url):
    with pytest.raises(IclopsError, match="not a valid URL"):
        download("set", CHECKSUMS, [url], tmp_path)
    with pytest.raises(IclopsError, match="not a valid URL"):
        check_reachable("set", CHECKSUMS, [url])


def test_with_no_network_it_says_what_to_put_where():
    with closed_port() as url, pytest.raises(IclopsError, match=r"data\.gz.*data_dir"):
        check_reachable("set", CHECKSUMS, [url])
