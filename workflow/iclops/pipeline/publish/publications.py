"""What a plan publishes, and whether the published files are still that."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from iclops import __version__
from iclops.config.account import account
from iclops.core.fingerprint import PACKAGE, digest
from iclops.core.home import without_home
from iclops.pipeline.cache import store
from iclops.pipeline.plan.changes import ingredients
from iclops.pipeline.plan.experiment import ExperimentPlan
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import Plan
from iclops.pipeline.publish import records
from iclops.report.glossary import terms
from iclops.report.settings import figure_files

_PUBLISHERS = "pipeline/publish/*.py", "report/*.py", "report/page.html", "io/exports.py"
_LONGEST_STEM = 120


class Publications:
    def __init__(self, plan: Plan, state: CacheState, chosen: Collection[str] = ()) -> None:
        """If some experiments are `chosen`, the others stay as they are, and the report says so."""
        self.plan, self.root = plan, store.RESULTS / plan.study.name
        code = [f.read_bytes() for pattern in _PUBLISHERS for f in sorted(PACKAGE.glob(pattern))]
        self._common = {
            "study": plan.study.name,
            "config": plan.study.config,
            "publisher": digest(b"".join([__version__.encode(), *code])),
        }
        self.experiments = {each.name: self._describe(each) for each in plan.experiments}
        published = records.experiment_records(plan.study.name)
        self.stale = [
            name
            for name, publication in self.experiments.items()
            if not _is_current(self.root / name, published.get(name), publication, state)
        ]
        """The experiments whose published files are missing, altered, or not the planned ones."""
        self.overlays = {
            f"overlay-{step.settings['overlay'].name}": plan.address(step)
            for step in plan.overlays
            if not chosen or plan.address(step) not in state.pending
        }
        behind = [name for name in self.stale if name not in (chosen or self.stale)]
        about = {"experiments": list(self.experiments), "behind": behind}
        self.study = _as_stored(self._common | about | {"sources": [*self.overlays.values()]})
        record = records.study_record(plan.study.name)
        shown = {n: records.version_of(r) for n, r in published.items() if n in self.experiments}
        self.report_is_current = (
            record is not None
            and self.stale == behind
            and record["experiments"] == shown
            and not records.dropped(plan.study.name, self.experiments)
            and _is_current(self.root, record, self.study, state)
        )

    def address(self, name: str | None) -> str:
        """Of the job that publishes an experiment or, with None, the study's own files."""
        return f"publish/{self.root.name}/{name or 'report.html'}"  # which is no experiment's name

    def spec(self, name: str | None) -> dict[str, Any]:
        purpose = f"experiment {name}" if name else f"the study {self.root.name}"
        return {"purpose": purpose, "publication": self.experiments[name] if name else self.study}

    def files(self, name: str | None) -> list[Path]:
        """What that job writes. The first file stands for them all as a target."""
        if name is None:
            drawn = [f"{each}.{end}" for each in self.overlays for end in ("png", "pdf", "tex")]
            return [self.root / file for file in (*records.REPORT_FILES, *drawn)]
        about = self.experiments[name]
        files = ["metrics.parquet", "summary.csv", "tables.tex", "experiment.json"]
        files += [file for each in about["figure_names"] for file in figure_files(each)]
        files += [*(model["file"] for model in about["models"]), *about["extra_files"]]
        return [self.root / name / file for file in files]

    def _describe(self, each: ExperimentPlan) -> dict[str, Any]:
        experiment, address = each.experiment, self.plan.address
        models = [
            {
                "file": file,
                "seed": model.seed,
                "swept": model.point.swept,
                "address": address(model.training),
                "settings": _without_test(each.kind.filled(model.point.settings, experiment.test)),
            }
            for model, file in zip(each.models, _model_files(each), strict=True)
        ]
        return _as_stored(
            {
                **self._common,
                **experiment.outline.model_dump(include={"name", "kind", "paper", "item", "note"}),
                "account": account(each.kind, experiment),
                "terms": terms(experiment.outline.kind),
                "test": each.kind.filled(experiment.points[0].settings, experiment.test)["test"],
                "models": models,
                "summary": address(each.summary),
                "figures": address(each.figures),
                "figure_names": each.figures.settings["names"],
                "extra_files": each.kind.extra_files(experiment),
                "sources": list(dict.fromkeys(map(address, each.published))),
                "steps": self.plan.steps_of(each),
                "ingredients": ingredients(each),
            }
        )


def _without_test(sections: dict[str, Any]) -> dict[str, Any]:
    return {name: section for name, section in sections.items() if name != "test"}


def _as_stored(publication: dict[str, Any]) -> dict[str, Any]:
    """With lists for tuples and so on, so that it compares equal to its record."""
    return without_home(json.loads(json.dumps(publication)))


def _is_current(
    folder: Path, record: records.Record | None, publication: dict[str, Any], state: CacheState
) -> bool:
    # The ingredients only explain changes. They can differ while every step stays the same.
    ignored = {"ingredients": None}
    return (
        record is not None
        and record["publication"] | ignored == publication | ignored
        and record["contents"] == {each: state.contents(each) for each in publication["sources"]}
        and store.mismatch(folder, record["files"]) is None
    )


def _model_files(each: ExperimentPlan) -> list[str]:
    """A model is named by its swept values and seed or, where that will not do, by its number."""
    files: dict[str, None] = {}
    for index, model in enumerate(each.models):
        parts = [f"{column}={value}" for column, value in model.point.swept.items()]
        stem = re.sub(r"[^\w.=,+-]+", "_", ",".join([*parts, f"seed={model.seed}"]))
        taken = len(stem) > _LONGEST_STEM or f"models/{stem}.safetensors" in files
        files[f"models/{index if taken else stem}.safetensors"] = None
    return list(files)
