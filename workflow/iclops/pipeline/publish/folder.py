"""Write into a published folder, and remove only what an earlier publication put there."""

import shutil
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from iclops.core.atomic import replacing, write_file
from iclops.core.weights import FORMAT_VERSION
from iclops.pipeline.cache import store
from iclops.pipeline.publish.records import Listing
from iclops.report.settings import figure_files


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.written: list[str] = []

    def write(self, name: str, content: str | bytes) -> None:
        write_file(self.root / name, content)
        self.written.append(name)

    def copy(self, name: str, source: Path) -> None:
        with replacing(self.root / name) as partial:
            shutil.copyfile(source, partial)
        self.written.append(name)

    def table(self, name: str, table: pa.Table) -> None:
        sink, metadata = pa.BufferOutputStream(), {"format_version": str(FORMAT_VERSION)}
        parquet.write_table(table.replace_schema_metadata(metadata), sink)
        self.write(name, sink.getvalue().to_pybytes())

    def figures(self, address: str) -> dict[str, str]:
        """Copy the figures of a step, and give their captions by name."""
        source = store.folder(address)
        captions = store.read_json(source / "captions.json")
        for name in captions:
            for file in figure_files(name):
                self.write(file, (source / file).read_bytes())
        return captions

    def remove(self, files: Listing) -> None:
        """Remove those of these files that were not just written, and the folders left empty.

        A file that the user has altered, or has put behind a link, is no longer ours.
        """
        for name in files.keys() - set(self.written):
            path, checksum = self.root / name, files[name]
            is_in_place = path.resolve().parts == (*self.root.resolve().parts, *Path(name).parts)
            if is_in_place and not (checksum and store.mismatch(self.root, {name: checksum})):
                path.unlink(missing_ok=True)
                for parent in Path(name).parents:
                    with suppress(OSError):
                        (self.root / parent).rmdir()
