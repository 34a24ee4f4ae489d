"""`make site` checks the links. Here are the generated pages, and what the others name."""

import re
import runpy

import pytest
import yaml

import iclops
from manual import PAGES
from support import ROOT


def test_the_reference_is_current():
    for path, text in runpy.run_path(str(ROOT / "docs/make_reference.py"))["pages"]():
        assert text == path.read_text(), f"{path.name}: run `make reference`"


def test_the_api_page_has_every_public_name():
    listed = re.findall(r"^::: iclops\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(iclops.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    for path in re.findall(r"`((?:\w+/)+\w[\w-]*\.(?:py|yaml))`", page.read_text()):
        is_the_readers = path.endswith("transposed.py")
        assert is_the_readers or any(
            (top / path).exists() for top in (ROOT, ROOT / "workflow/iclops")
        )


def test_the_pages_that_the_code_names_exist():
    for file in (*ROOT.glob("workflow/**/*.py"), *ROOT.glob("config/**/*.yaml")):
        for page in re.findall(r"docs/[\w-]+\.md", file.read_text()):
            assert (ROOT / page).exists(), file


def test_the_citation_and_the_changelog_have_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == iclops.__version__
    assert f"\n## {iclops.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
