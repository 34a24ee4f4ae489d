"""What a run was asked to do: by `iclops run`, by `snakemake`, or by a Snakefile that uses ours."""

import json
import os
import sys
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from iclops.config.document import as_document, read_document
from iclops.config.schema import Study
from iclops.config.study import LoadedStudy, load_study, study_of
from iclops.core.bundle import REQUEST_VARIABLE, SNAKEFILE
from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion

_STUDY_KEYS = {"experiments", "extends"}


@dataclass(frozen=True)
class Request:
    config: str | None = None
    only: list[str] = field(default_factory=list)
    redo: list[str] = field(default_factory=list)
    brief: bool = False
    """Whether to show progress and a summary in place of Snakemake's own messages."""

    @classmethod
    def take(cls) -> Self:
        """The variable is removed, so that no run that a job starts inherits it."""
        return cls(**json.loads(os.environ.pop(REQUEST_VARIABLE, "{}")))

    def chosen(self, study: LoadedStudy) -> list[str]:
        """The experiments named by `--only` and `--redo`. None at all means the whole study."""
        names = [experiment.name for experiment, _ in study.experiments]
        for flag, given in (("--only", self.only), ("--redo", self.redo)):
            for name in given:
                if name not in names:
                    begun = [each for each in names if each.lower().startswith(name.lower())]
                    hint = (
                        f"choose from {', '.join(begun)}"
                        if begun[1:]
                        else suggestion(name, names, 3)
                    )
                    raise IclopsError(f"{flag} {name}: {study.name} has no such experiment; {hint}")
        return [name for name in names if name in self.only or name in self.redo]

    def load(self, workflow: Any, config: dict[str, Any]) -> LoadedStudy:
        if not SNAKEFILE.samefile(workflow.main_snakefile):
            return _load_as_module(workflow, config)
        settings = workflow.config_settings
        given = [*filter(None, [self.config]), *settings.configfiles]
        return load_study([Path(os.path.relpath(path)) for path in given], settings.config)


def _load_as_module(workflow: Any, config: dict[str, Any]) -> LoadedStudy:
    """The study is named after the using workflow's config file or, with none, is `default`."""
    if not config:
        return load_study()
    if _STUDY_KEYS & config.keys():
        config = _our_keys(config)
    file = _study_file(workflow)
    path = Path(os.path.relpath(file or workflow.main_snakefile))
    return study_of([as_document(path, config if file else {"name": "default"} | config)])


def _study_file(workflow: Any) -> str | None:
    """The using workflow's rules spell out the study's name, so overriding files leave it be."""
    overriding = list(map(str, workflow.config_settings.configfiles))
    declared = [file for file in map(str, workflow.configfiles) if file not in overriding]
    files = declared or overriding
    studies = [file for file in files if _STUDY_KEYS & read_document(Path(file)).data.keys()]
    return next(iter(studies + files), None)


def _our_keys(config: dict[str, Any]) -> dict[str, Any]:
    """The other keys are the using workflow's own. One that looks like ours gets a remark."""
    for key in config.keys() - Study.model_fields.keys():
        if near := get_close_matches(str(key), Study.model_fields, 1, cutoff=0.85):
            print(f"iclops: '{key}' is left to your workflow; ours is '{near[0]}'", file=sys.stderr)
    return {key: value for key, value in config.items() if key in Study.model_fields}
