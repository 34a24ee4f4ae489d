"""Open a trained model by its experiment's folder or by its file."""

import json
import logging
import warnings
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from iclops.core.errors import IclopsError
from iclops.core.fingerprint import PACKAGE
from iclops.core.hints import suggestion
from iclops.core.origin import is_from_own_study
from iclops.core.own_code import edited_files, is_own, own_file
from iclops.core.weights import load_weights

log = logging.getLogger(__name__)


def load(
    path: str | PathLike[str], *, trust_code: bool = False, device: Any = "cpu", **choice: Any
) -> Any:
    """The model at `results/<study>/<experiment>`, or in one of its `.safetensors` files.

    Where an experiment has several, choose by `seed` and by swept columns, as in
    `load(folder, seed=1, model_layers=4)`. The first that fits is taken, with a note on stderr.
    The result has `solve`, `rollout`, `transport` or `align`, by the experiment's kind.

    A model whose class is in a Python file runs that file. This needs `trust_code`, unless the
    model is in the results of a study of yours. A network of operators runs on torch's `device`.
    """
    return open_model(Path(path), choice, trust_code).on(str(device))


def pretrained(name: str) -> Any:
    """A model that ships with iclops.

    `forecast` continues frames on any grid, in any units. `transport` maps any sample onto any
    other, and removes batch effects.
    """
    return open_model(shipped_file(name), {}, False)


def shipped_file(name: str) -> Path:
    files = {file.stem: file for file in PACKAGE.glob("*/trained/*.safetensors")}
    if name not in files:
        raise IclopsError(f"no model '{name}' ships with iclops; {suggestion(str(name), files)}")
    return files[name]


def open_model(file: Path, choice: dict[str, Any], trust_code: bool) -> Any:
    if file.is_dir():
        file = _choose(file, choice)
    elif not file.exists():
        raise IclopsError(f"no such folder or file: {file}")
    elif choice:
        raise IclopsError(f"{file} is one model, so there is nothing to choose")
    arrays, description = load_weights(file)
    name = str(description.get("model", {}).get("architecture"))
    if is_own(name) and not (trust_code or is_from_own_study(file, name)):
        raise IclopsError(
            f"{file} would run the Python file {own_file(name)}, and is not in the results of a "
            "study in this folder. If you trust both files, give --trust-code, or trust_code=True"
        )
    _warn_of_edits(file, description)
    kind = str(description.get("kind"))
    if not (kind.isidentifier() and (PACKAGE / kind / "trained").is_dir()):
        raise IclopsError(
            f"{file} holds a model of the kind '{kind}', which this iclops cannot use"
        )
    return import_module(f"iclops.{kind}.trained.opening").open_model(file, description, arrays)


def _warn_of_edits(file: Path, description: dict[str, Any]) -> None:
    """A model of a user's class stores its weights, and takes its code from the user's files."""
    if "own_code" not in description:
        return
    name = description["model"]["architecture"]
    if own_file(name).exists() and (edited := edited_files(name, description["own_code"])):
        warnings.warn(
            f"{file} was trained with {name}, and {', '.join(map(str, edited))} has been edited "
            "since. The model now runs the edited code, so its answers may differ from those that "
            "were scored; run its study again, or undo the edit",
            stacklevel=4,
        )


def _choose(folder: Path, choice: dict[str, Any]) -> Path:
    record = folder / "experiment.json"
    if not record.is_file():
        inside = ", ".join(str(found.parent) for found in sorted(folder.glob("*/experiment.json")))
        raise IclopsError(
            f"{folder} is no experiment's folder; try {inside or 'results/STUDY/NAME'}"
        )
    try:
        listed = json.loads(record.read_bytes())["models"]
    except (ValueError, KeyError) as error:
        raise IclopsError(f"{record} is damaged; run its study again") from error
    models = {model["file"]: {**model["swept"], "seed": model["seed"]} for model in listed}
    for key, wanted in choice.items():
        if key not in (keys := {key for values in models.values() for key in values}):
            raise IclopsError(f"{folder} has no models by '{key}'; {suggestion(key, keys)}")
        fitting = {
            file: values for file, values in models.items() if _same(values.get(key), wanted)
        }
        if not fitting:
            raise IclopsError(f"{folder} has no model with {key}={wanted}; {_options(models, key)}")
        models = fitting
    file, taken = next(iter(models.items()))
    if len(models) > 1:
        open_keys = [key for key in taken if len({str(v.get(key)) for v in models.values()}) > 1]
        log.warning(
            "Using %s, the first of %d models. Choose with --select KEY=VALUE, or "
            "load(folder, KEY=VALUE): %s.",
            folder / file,
            len(models),
            "; ".join(_options(models, key) for key in open_keys),
        )
    return folder / file


def _same(value: Any, wanted: Any) -> bool:
    try:
        return float(value) == float(wanted)
    except (TypeError, ValueError):
        return str(value).lower() == str(wanted).lower()


def _options(models: dict[str, dict[str, Any]], key: str) -> str:
    return f"{key} is " + " or ".join(dict.fromkeys(str(v.get(key)) for v in models.values()))
