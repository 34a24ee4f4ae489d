"""The records of what has been published, one for each experiment and one for the study.

A **publication** describes what is to be published, and from which steps. A **record** holds the
publication that was last carried out, with the checksums of the files that it wrote.
"""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from iclops.core.fingerprint import digest
from iclops.pipeline.cache import store

EXPERIMENT_RECORD = ".published.json"
STUDY_RECORD = "study.json"
REPORT_FILES = "report.html", "claims.parquet", "claims.csv", "claims.tex"

Record = dict[str, Any]
Listing = Mapping[str, list[int] | None]
"""Published files by name, each with its size and checksum if those are known."""


def read_record(path: Path) -> Record | None:
    """A record without a publication, as iclops first wrote them, counts as none."""
    record = store.read_record(path)
    return record if record and "publication" in record else None


def published_at(record: Record) -> Path:
    """The folder that a record was written in. A user may have copied it to another."""
    publication = record["publication"]
    return store.RESULTS / publication["study"] / publication.get("name", "")


def experiment_record(study: str, name: str) -> Record | None:
    return _own_record(store.RESULTS / study / name / EXPERIMENT_RECORD)


def experiment_records(study: str) -> dict[str, Record]:
    """The records of all experiments that the study has published, by name."""
    paths = sorted((store.RESULTS / study).glob(f"*/{EXPERIMENT_RECORD}"))
    return {path.parent.name: record for path in paths if (record := _own_record(path))}


def dropped(study: str, names: Collection[str]) -> dict[str, Record]:
    """The records of the experiments to remove. What lies behind a link is the user's to keep."""
    return {
        name: record
        for name, record in experiment_records(study).items()
        if name not in names and not (store.RESULTS / study / name).is_symlink()
    }


def study_record(study: str) -> Record | None:
    return _own_record(store.RESULTS / study / STUDY_RECORD)


def _own_record(path: Path) -> Record | None:
    record = read_record(path)
    return record if record and published_at(record) == path.parent else None


def version_of(record: Record) -> str:
    """A digest that changes whenever the experiment's part of the report does."""
    return digest(json.dumps([record["publication"], record["files"]]))


def attributed(
    claims: list[Record], experiment: str, paper: str = "", item: str = ""
) -> list[Record]:
    """The claims with their experiment. They take its paper and item unless they name their own."""
    return [
        claim
        | {"experiment": experiment, "item": claim["item"] or item}
        | {"paper": paper if claim["paper"] is None else claim["paper"]}
        for claim in claims
    ]


def earlier_files(study: str) -> Listing:
    """The files that the study's record lists.

    One without a publication lists every file, and has no checksums.
    """
    files = (store.read_record(store.RESULTS / study / STUDY_RECORD) or {}).get("files", {})
    return files if isinstance(files, dict) else dict.fromkeys(files)
