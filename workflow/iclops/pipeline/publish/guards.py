"""Refuse to publish where that would replace what is not ours."""

from collections.abc import Iterable
from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.pipeline.cache import store
from iclops.pipeline.publish import records
from iclops.pipeline.publish.publications import Publications


def check_folder_is_ours(publications: Publications) -> None:
    """Refuse a user's copy of some results, and another config's. A moved config may go on."""
    root, ours = publications.root, publications.plan.study.config
    paths: dict[str | None, Path] = {None: root / records.STUDY_RECORD}
    paths |= {name: root / name / records.EXPERIMENT_RECORD for name in publications.experiments}
    listed = {root / name for name in records.earlier_files(root.name)}
    for name, path in paths.items():
        record = records.read_record(path)
        if record and (original := records.published_at(record)) != path.parent:
            raise IclopsError(
                f"{path.parent} holds results that were published as {original}, and this run "
                f"would replace them. Move or delete that folder, or use another name in {ours}"
            )
        # Where nothing was ever published, or begun to be, every file is the user's.
        if not (store.read_record(path) or store.log_path(publications.address(name)).exists()):
            for file in publications.files(name):
                if file.exists() and file not in listed:
                    raise IclopsError(
                        f"{file} is in no record of what was published there, and this run would "
                        f"replace it. Move or delete {path.parent}, or use another name in {ours}"
                    )
    found = [records.study_record(root.name), *records.experiment_records(root.name).values()]
    for other in {record["publication"]["config"] for record in found if record}:
        file = Path(other).expanduser()
        if file.is_file() and file.resolve() != Path(ours).expanduser().resolve():
            raise IclopsError(
                f"{root} holds the results of {other}, which {ours} would replace. "
                f"Rename {ours}, or give it a top-level `name:` of its own; "
                f"or delete {root} to replace them"
            )


def check_no_links(root: Path, names: Iterable[str]) -> None:
    """Refuse to publish these experiments through a link, which may lead to a kept copy."""
    for folder in (root / name / part for name in names for part in ("", "models")):
        if folder.is_symlink():
            raise IclopsError(
                f"{folder} is a link, and this run would replace the results that it "
                "leads to. Remove the link, or give the experiment another name"
            )
