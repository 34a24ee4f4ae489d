"""What a plan publishes, and whether the published files are still that."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from iclops import __version__
from iclops.core.errors import IclopsError
from iclops.core.fingerprint import PACKAGE, digest
from iclops.core.home import without_home
from iclops.pipeline import store
from iclops.pipeline.account import account
from iclops.pipeline.plan.changes import ingredients
from iclops.pipeline.plan.experiment import ExperimentPlan
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import Plan
from iclops.pipeline.publish import records
from iclops.pipeline.publish.outputs import Outputs

_PUBLISHERS = (
    "pipeline/publish/experiment.py", "pipeline/publish/study.py", "pipeline/publish/folder.py",
    "io/exports.py", "report/latex.py", "report/latex_text.py", "report/numbers.py",
    "report/wording.py", "report/page.py", "report/page.html",
)  # fmt: skip
_LONGEST_STEM = 120


class Publications:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.root = plan, store.RESULTS / plan.study.name
        code = [(PACKAGE / file).read_bytes() for file in _PUBLISHERS]
        self._common = {
            "study": plan.study.name,
            "config": plan.study.config,
            "publisher": digest(b"".join([__version__.encode(), *code])),
        }
        self.experiments = {each.name: self._describe(each) for each in plan.experiments}
        self.study = _as_stored(
            self._common
            | {"experiments": list(self.experiments)}
            | {"sources": [plan.address(step) for step in plan.overlays]}
        )

    @cached_property
    def experiment_outputs(self) -> dict[str, Outputs]:
        found = {}
        for each in self.plan.experiments:
            publication, folder = self.experiments[each.name], self.root / each.name
            found[each.name] = Outputs(
                address=f"publish/{self.root.name}/{each.name}",
                folder=str(folder),
                main_file=str(folder / "metrics.parquet"),
                record=str(folder / records.EXPERIMENT_RECORD),
                sources=publication["sources"],
                figure_names=each.figures.settings["names"],
                model_names=[model["file"] for model in publication["models"]],
                other_names=publication["extra_files"],
            )
        return found

    @cached_property
    def study_outputs(self) -> Outputs:
        overlays = [f"overlay-{step.settings['overlay'].name}" for step in self.plan.overlays]
        return Outputs(
            address=f"publish/{self.root.name}/report.html",  # no experiment may have this name
            folder=str(self.root),
            main_file=str(self.root / "report.html"),
            record=str(self.root / records.STUDY_RECORD),
            sources=self.study["sources"],
            figure_names=overlays,
            model_names=[],
            other_names=[f"{name}.tex" for name in overlays],
        )

    def specs(self) -> dict[str, dict[str, Any]]:
        """What each publishing job needs, by its address."""
        jobs = {
            outputs.address: ("experiment", f"experiment {name}", self.experiments[name])
            for name, outputs in self.experiment_outputs.items()
        } | {self.study_outputs.address: ("study", f"the study {self.root.name}", self.study)}
        return {
            address: {
                "entry": f"iclops.pipeline.publish.{module}",
                "purpose": purpose,
                "publication": publication,
            }
            for address, (module, purpose, publication) in jobs.items()
        }

    def stale_experiments(self, state: CacheState) -> list[str]:
        """The experiments whose published files are missing, altered, or not the planned ones."""
        published = records.experiment_records(self.root.name)
        return [
            name
            for name, publication in self.experiments.items()
            if not _is_current(self.root / name, published.get(name), publication, state)
        ]

    def report_is_current(self, state: CacheState) -> bool:
        """Whether the study's own files show all the published experiments, and no other."""
        study, record = self.root.name, records.study_record(self.root.name)
        published = records.experiment_records(study).items()
        shown = {name: records.version_of(r) for name, r in published if name in self.experiments}
        return (
            record is not None
            and record["is_whole"]
            and record["experiments"] == shown
            and not records.dropped(study, self.experiments)
            and _is_current(self.root, record, self.study, state)
        )

    def check_folder_is_ours(self) -> None:
        """Refuse to publish over a user's copy of some results, or over another config's.

        A config that was moved may go on.
        """
        study, ours = self.root.name, self.plan.study.config
        paths = [self.root / name / records.EXPERIMENT_RECORD for name in self.experiments]
        for path in (self.root / records.STUDY_RECORD, *paths):
            record = records.read_record(path)
            if record and (original := records.published_at(record)) != path.parent:
                raise IclopsError(
                    f"{path.parent} holds results that were published as {original}, and this run "
                    f"would replace them. Move or delete that folder, or use another name in {ours}"
                )
        self._check_files_are_ours()
        found = [records.study_record(study), *records.experiment_records(study).values()]
        for other in {record["publication"]["config"] for record in found if record}:
            file = Path(other).expanduser()
            if file.is_file() and file.resolve() != Path(ours).expanduser().resolve():
                raise IclopsError(
                    f"{self.root} holds the results of {other}, which {ours} would replace. "
                    f"Rename {ours}, or give it a top-level `name:` of its own; "
                    f"or delete {self.root} to replace them"
                )

    def _check_files_are_ours(self) -> None:
        """Where nothing was ever published, or begun to be, every file is the user's."""
        listed = {self.root / name for name in records.earlier_files(self.root.name)}
        for outputs in (*self.experiment_outputs.values(), self.study_outputs):
            if store.read_record(Path(outputs.record)) or Path(outputs.log).exists():
                continue
            for file in map(Path, outputs.files()):
                if file.exists() and file not in listed:
                    raise IclopsError(
                        f"{file} is in no record of what was published there, and this run would "
                        f"replace it. Move or delete {outputs.folder}, or use another name in "
                        f"{self.plan.study.config}"
                    )

    def check_no_links(self, names: Iterable[str]) -> None:
        """Refuse to publish these experiments through a link, which may lead to a kept copy."""
        for name in names:
            for folder in (self.root / name, self.root / name / "models"):
                if folder.is_symlink():
                    raise IclopsError(
                        f"{folder} is a link, and this run would replace the results that it "
                        "leads to. Remove the link, or give the experiment another name"
                    )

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
                "terms": each.kind.terms,
                "test": each.kind.filled(experiment.points[0].settings, experiment.test)["test"],
                "models": models,
                "summary": address(each.summary),
                "figures": address(each.figures),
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
