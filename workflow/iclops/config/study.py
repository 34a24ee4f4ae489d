"""From config files to a checked study."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from iclops.config.document import Document, read_document
from iclops.config.experiment import Experiment
from iclops.config.problems import problems_of, under
from iclops.config.references import check_look, check_overlay
from iclops.config.resolve import resolve
from iclops.config.schema import Study
from iclops.core.bundle import DEFAULT_CONFIG
from iclops.core.errors import IclopsError
from iclops.core.extras import lacking
from iclops.core.hints import suggestion
from iclops.core.home import from_here
from iclops.core.settings import KeyPath, refuse
from iclops.io.mirrors import MIRRORS

MAX_MODELS = 5000
_SHOWN = 5


@dataclass(frozen=True)
class Origin:
    document: Document
    keys: KeyPath = ()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn the problems raised inside into a few lines that name the file and key."""
        try:
            yield
        except ValidationError as error:
            found = (((*self.keys, *keys), text) for keys, text in problems_of(error))
            lines = dict.fromkeys(self.document.describe(*problem) for problem in found)
            raise IclopsError("\n".join(list(lines)[:_SHOWN])) from None


@dataclass(frozen=True)
class LoadedStudy:
    name: str
    config: str
    """The path of the file that it is named after."""
    settings: Study
    experiments: list[tuple[Experiment, Origin]]


def load_study(paths: Sequence[Path] = (), overrides: Mapping[str, Any] = {}) -> LoadedStudy:
    """Later files, and then `overrides`, replace the top-level keys of earlier ones."""
    return study_of([read_document(path) for path in paths], overrides)


def study_of(documents: Sequence[Document], overrides: Mapping[str, Any] = {}) -> LoadedStudy:
    config = documents[-1].path if documents else DEFAULT_CONFIG
    layers = [_layers(document) for document in documents]
    layers.append(_layers(Document(Path("--config"), dict(overrides), {})))
    # The name is that of the overrides or of the last file, never that of a file beneath them.
    named = [chain[-1][1].name for chain in layers[-2:]]
    name = next(filter(None, reversed(named)), config.stem)
    # Snakemake would take braces for a wildcard, and angle brackets for a variable.
    if name.lower() == "store" or name.startswith(".") or not set("{}<>").isdisjoint(name):
        raise IclopsError(
            f"{config}: a study cannot be called '{name}'; rename the file, or set `name`"
        )
    if not any(study.experiments for chain in layers for _, study in chain):
        layers.insert(0, _layers(read_document(DEFAULT_CONFIG)))
    everything = [study for chain in layers for _, study in chain]
    keys = {key: getattr(study, key) for study in everything for key in study.model_fields_set}
    chain = next(c for c in reversed(layers) if any(study.experiments for _, study in c))
    overlaid = [*chain, *(pair for later in layers[layers.index(chain) + 1 :] for pair in later)]
    overlays = [overlay for _, study in overlaid for overlay in study.overlays]
    seeds_of = {name: seeds for _, study in overlaid for name, seeds in study.seeds_of.items()}
    keys["experiments"] = [given for _, study in chain for given in study.experiments]
    settings = Study().model_copy(update={**keys, "overlays": overlays, "seeds_of": seeds_of})

    experiments: list[tuple[Experiment, Origin]] = []
    for document, study in chain:
        for index, given in enumerate(study.experiments):
            origin = Origin(document, ("experiments", index))
            with origin.blamed():
                experiment = resolve(given, settings)
                _check_room(experiment, [earlier for earlier, _ in experiments])
            experiments.append((experiment, origin))
    by_name = {experiment.name: experiment for experiment, _ in experiments}
    for document, study in overlaid:
        with Origin(document).blamed():
            _check_overlays(study, by_name, [overlay.name.lower() for overlay in overlays])
            for unknown in study.seeds_of.keys() - by_name.keys():
                message = f"no such experiment; {suggestion(unknown, by_name, 3)}"
                refuse((("seeds_of", unknown), message))
            check_look(study.figures, list(by_name.values()))
    return LoadedStudy(name, from_here(config.resolve()), settings, experiments)


def _layers(document: Document, depth: int = 0) -> list[tuple[Document, Study]]:
    """The file, after those that it extends."""
    with Origin(document).blamed():
        study = Study.model_validate(document.data)
        if "experiments" in document.data and not study.experiments:
            refuse(("experiments", "the list is empty"))
        for name in study.mirrors:
            if name not in MIRRORS:
                message = f"no data set to download; {suggestion(name, MIRRORS)}"
                refuse((("mirrors", name), message))
        if study.tensorboard and not find_spec("tensorboard"):
            refuse(("tensorboard", lacking("tensorboard", "tensorboard")))
        if study.extends is None:
            return [(document, study)]
        parent = document.path.parent / study.extends
        if depth > 10 or not parent.is_file():
            problem = "the files extend each other" if depth > 10 else f"no such file: {parent}"
            refuse(("extends", problem))
    return [*_layers(read_document(parent), depth + 1), (document, study)]


def _check_room(experiment: Experiment, earlier: list[Experiment]) -> None:
    if any(experiment.name.casefold() == other.name.casefold() for other in earlier):
        refuse(("name", f"the name '{experiment.name}' is repeated"))
    models = sum(len(p) for each in [*earlier, experiment] for p in each.points_by_seed.values())
    if models > MAX_MODELS:
        refuse(((), f"the study trains over {MAX_MODELS} models, the limit"))


def _check_overlays(study: Study, experiments: dict[str, Experiment], overlays: list[str]) -> None:
    for index, overlay in enumerate(study.overlays):
        if overlays.count(overlay.name.lower()) > 1:
            refuse((("overlays", index, "name"), "this name is repeated"))
        with under("overlays", index):
            check_overlay(overlay, experiments)
