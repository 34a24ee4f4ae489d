"""Copy a study's results from the store to their readable names, and write its report."""

import filecmp
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from iclops.common.weights import FORMAT_VERSION
from iclops.pipeline import store
from iclops.pipeline.steps.artefacts import MODEL
from iclops.report import exports, page

RECORD = "study.json"
_NUMERIC = ("expected", "measured", "low", "high")
_CLAIM_COLUMNS = ("experiment", "paper", "item", "claim", *_NUMERIC, "verdict", "rule")


class _Folder:
    """A study's folder. It removes only files that an earlier publication put there."""

    def __init__(self, root: Path) -> None:
        self.root, self.written = root, set[str]()
        self.previous: list[str] = []
        with suppress(OSError, ValueError, KeyError):
            self.previous = store.read_json(root / RECORD)["files"]

    def claim(self, name: str) -> Path:
        self.written.add(name)
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def copy(self, name: str, source: Path) -> None:
        target = self.claim(name)
        if not (target.exists() and filecmp.cmp(source, target)):
            partial = target.with_name(f".{target.name}.partial")
            shutil.copy2(source, partial)
            partial.replace(target)

    def table(self, name: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        parquet.write_table(
            table.replace_schema_metadata({"format_version": str(FORMAT_VERSION)}), sink
        )
        store.write_bytes(self.claim(name), sink.getvalue().to_pybytes())

    def figures(self, prefix: str, address: str) -> list[dict[str, Any]]:
        source = store.folder(address)
        captions = store.read_json(source / "captions.json")
        for file in (f"{name}.{ending}" for name in captions for ending in ("png", "pdf")):
            self.copy(prefix + file, source / file)
        return [
            {"path": source / f"{name}.png", "caption": text} for name, text in captions.items()
        ]

    def close(self, steps: list[str], kept: list[str]) -> None:
        """`kept` are experiments that failed: their earlier results stay."""
        self.written |= {name for name in self.previous if name.split("/")[0] in kept}
        for stale in (self.root / name for name in set(self.previous) - self.written):
            if self.root.resolve() in stale.resolve().parents:
                stale.unlink(missing_ok=True)
                with suppress(OSError):
                    os.removedirs(stale.parent)
        store.write_json(self.root / RECORD, {"files": sorted(self.written), "steps": steps})


def publish(publication: dict[str, Any]) -> None:
    folder = _Folder(store.RESULTS / publication["study"])
    sections, failed = [], []
    for experiment in publication["experiments"]:
        needed = [experiment[key] for key in ("summary", "figures")]
        if all(map(_is_stored, needed + [model["address"] for model in experiment["models"]])):
            sections.append(_publish_experiment(folder, experiment))
        else:
            failed.append(experiment["name"])
    overlays = [
        f for a in filter(_is_stored, publication["overlays"]) for f in folder.figures("", a)
    ]
    claims = [claim for section in sections for claim in section["claims"]]
    schema = pa.schema(
        [(c, pa.float64() if c in _NUMERIC else pa.string()) for c in _CLAIM_COLUMNS]
    )
    folder.table("claims.parquet", pa.Table.from_pylist(claims, schema))
    rows = [[claim[column] for column in _CLAIM_COLUMNS] for claim in claims]
    store.write_text(folder.claim("claims.csv"), exports.as_csv(_CLAIM_COLUMNS, rows))
    store.write_text(folder.claim("claims.tex"), exports.claims_latex(claims))
    report = page.render(publication["study"], claims, sections, overlays, failed)
    store.write_text(folder.claim("report.html"), report)
    folder.close(publication["steps"], failed)
    if not failed:
        for section in sections:
            for warning in section["warnings"]:
                print(f"Warning, {section['name']}: {warning}")
        print(f"Published {folder.root / 'report.html'}")


def _is_stored(address: str) -> bool:
    return store.manifest_path(address).exists()


def _publish_experiment(folder: _Folder, experiment: dict[str, Any]) -> dict[str, Any]:
    name, summary = experiment["name"], store.folder(experiment["summary"])
    metrics = parquet.ParquetFile(summary / "metrics.parquet").read()
    folder.table(
        f"{name}/metrics.parquet",
        metrics.add_column(0, "experiment", pa.repeat(name, len(metrics))),
    )
    folder.copy(f"{name}/summary.csv", summary / "summary.csv")
    findings = store.read_json(summary / "findings.json")
    store.write_text(folder.claim(f"{name}/tables.tex"), exports.tables_latex(findings["tables"]))
    for file in experiment["extra_files"]:
        folder.copy(f"{name}/{file}", summary / file)

    models = []
    for index, model in enumerate(experiment["models"]):
        parts = [f"{column}={value}" for column, value in model["swept"].items()]
        stem = re.sub(r"[^\w.=,+-]+", "_", ",".join([*parts, f"seed={model['seed']}"]))
        file = f"models/{stem}.safetensors"
        if len(stem) > 120 or f"{name}/{file}" in folder.written:
            file = f"models/{index}.safetensors"
        folder.copy(f"{name}/{file}", store.folder(model["address"]) / MODEL)
        made = store.read_json(store.manifest_path(model["address"]))
        provenance = {key: made[key] for key in ("device", "threads", "versions")}
        models.append({"file": file, **model, **provenance})
    record = {key: experiment[key] for key in ("name", "kind", "test")} | {"models": models}
    store.write_json(folder.claim(f"{name}/experiment.json"), record)

    about = {"experiment": name, "paper": experiment["paper"]}
    claims = [about | c | {"item": c["item"] or experiment["item"]} for c in findings["claims"]]
    figures = folder.figures(f"{name}/", experiment["figures"])
    return experiment | findings | {"claims": claims, "figures": figures, "models": models}
