"""A hook of MkDocs, which adds the pages that stand in the repository's root."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md"):
        text = (Path(config.docs_dir).parent / name).read_text().replace("](docs/", "](")
        files.append(File.generated(config, name.replace("README", "index"), content=text))
