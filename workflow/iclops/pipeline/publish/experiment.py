"""Copy one experiment's results from the store to their readable names."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from iclops.core.artefacts import MODEL
from iclops.pipeline.cache import store
from iclops.pipeline.jobs.checks import sound_manifest
from iclops.pipeline.publish import records
from iclops.pipeline.publish.folder import Folder
from iclops.report import latex


def publish(publication: dict[str, Any]) -> None:
    study, name = publication["study"], publication["name"]
    manifests = {address: sound_manifest(address) for address in publication["sources"]}
    folder, summary = Folder(store.RESULTS / study / name), store.folder(publication["summary"])

    metrics = parquet.ParquetFile(summary / "metrics.parquet").read()
    names = pa.repeat(name, len(metrics))
    folder.table("metrics.parquet", metrics.add_column(0, "experiment", names))
    for file in ("summary.csv", *publication["extra_files"]):
        folder.copy(file, summary / file)
    findings = store.read_json(summary / "findings.json")
    folder.write("tables.tex", latex.tables_latex(name, findings["tables"]))
    captions = folder.figures(publication["figures"])

    models = []
    for model in publication["models"]:
        folder.copy(model["file"], store.folder(model["address"]) / MODEL)
        made = manifests[model["address"]]
        models.append(model | {key: made[key] for key in ("device", "threads", "versions")})
    by_rule = publication["ingredients"]["versions"].values()
    versions = dict(sorted(pair for each in by_rule for pair in each.items()))
    about = {key: publication[key] for key in ("name", "kind", "test")}
    store.write_json(
        folder.root / "experiment.json", about | {"models": models, "versions": versions}, indent=1
    )
    folder.written.append("experiment.json")

    folder.remove(_earlier_files(study, name))
    claims = records.attributed(findings["claims"], name, publication["paper"], publication["item"])
    record = {
        "publication": publication,
        "contents": {address: store.contents(each) for address, each in manifests.items()},
        "files": store.checksums(folder.root, folder.written),
        "section": findings
        | {"claims": claims, "captions": captions}
        | {"devices": list(dict.fromkeys(model["device"] for model in models))},
    }
    store.write_json(folder.root / records.EXPERIMENT_RECORD, record)
    _retract_report(study, name, record)


def _retract_report(study: str, name: str, record: records.Record) -> None:
    """If this run does not get as far as the report, an earlier one must not pass for current."""
    report = records.study_record(study)
    if report and report["experiments"].get(name) != records.version_of(record):
        files = {
            file: each for file, each in report["files"].items() if file in records.REPORT_FILES
        }
        with suppress(FileNotFoundError):  # another experiment's job is at it too
            Folder(store.RESULTS / study).remove(files)


def _earlier_files(study: str, name: str) -> records.Listing:
    if record := records.experiment_record(study, name):
        return record["files"]
    listed = (file.partition("/") for file in records.earlier_files(study))
    return {rest: None for first, _, rest in listed if first == name}
