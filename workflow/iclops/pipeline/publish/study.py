"""Write a study's report, claims and overlays, from the experiments that are published."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from iclops.io import exports
from iclops.pipeline.cache import store
from iclops.pipeline.jobs.checks import sound_manifest
from iclops.pipeline.publish import records
from iclops.pipeline.publish.folder import Folder
from iclops.report import latex, page
from iclops.report.settings import figure_files

_CLAIM_COLUMNS = pa.schema(
    [
        *((name, pa.string()) for name in ("experiment", "paper", "item", "claim")),
        *((name, pa.float64()) for name in ("expected", "measured", "low", "high")),
        ("verdict", pa.string()),
        ("rule", pa.string()),
        ("seeds", pa.int64()),
        ("untrained_measured", pa.float64()),
        ("untrained_verdict", pa.string()),
        ("uninformative", pa.bool_()),
        ("failing_shifts", pa.string()),
        ("remark", pa.string()),
    ]
)


def publish(publication: dict[str, Any]) -> None:
    """Show the published experiments, and remove those that the study has dropped."""
    study, names, overlays = (publication[key] for key in ("study", "experiments", "sources"))
    for record in records.dropped(study, names).values():
        dropped = Folder(records.published_at(record))
        dropped.remove(record["files"])
        dropped.remove({records.EXPERIMENT_RECORD: None})
    folder, published = Folder(store.RESULTS / study), records.experiment_records(study)
    shown = {name: published[name] for name in names if name in published}
    contents = {address: store.contents(sound_manifest(address)) for address in overlays}

    comparisons: list[dict[str, Any]] = [
        store.read_json(store.folder(address) / "findings.json")
        | {"figures": _gallery(folder.root, folder.figures(address))}
        for address in overlays
    ]
    for each in comparisons:
        folder.write(f"{each['name']}.tex", latex.tables_latex(each["name"], each["tables"]))
    across = [c for each in comparisons for c in records.attributed(each["claims"], each["name"])]
    within = [claim for record in shown.values() for claim in record["section"]["claims"]]
    # The table gives a null for each column that an earlier release's record lacks.
    table = pa.Table.from_pylist([*within, *across], _CLAIM_COLUMNS)
    claims = table.to_pylist()
    folder.table("claims.parquet", table)
    folder.write(
        "claims.csv", exports.as_csv(table.column_names, (list(c.values()) for c in claims))
    )
    folder.write("claims.tex", latex.claims_latex(claims))

    sections = [
        record["publication"]
        | record["section"]
        | {"figures": _gallery(folder.root / name, record["section"]["captions"])}
        for name, record in shown.items()
    ]
    gaps = page.Gaps(
        outdated=[name for name in publication["behind"] if name in shown],
        not_run=[name for name in names if name not in shown],
    )
    folder.write("report.html", page.render(study, claims, sections, comparisons, gaps))

    # An experiment's files are its own record's business.
    earlier = {file: each for file, each in records.earlier_files(study).items() if "/" not in file}
    folder.remove(earlier)
    record = {
        "publication": publication,
        "contents": contents,
        "experiments": {name: records.version_of(each) for name, each in shown.items()},
        "overlay_claims": across,
        "files": store.checksums(folder.root, folder.written),
    }
    store.write_json(folder.root / records.STUDY_RECORD, record)


def _gallery(folder: Path, captions: dict[str, str]) -> list[dict[str, Any]]:
    paths = {folder / figure_files(name)[0]: text for name, text in captions.items()}
    return [{"path": path, "caption": text} for path, text in paths.items() if path.exists()]
