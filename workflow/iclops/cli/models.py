"""The commands that use a trained model or a user's matrices.

`solve`, `rollout`, `transport` and `align` open the model, and hand over to the function of their
own name in the module that the model names as its `commands`.
"""

from argparse import Namespace
from collections.abc import Collection
from importlib import import_module
from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.core.loading import open_model, shipped_file
from iclops.io.forecasts import FORECAST_FORMATS
from iclops.io.matrices import read_matrices
from iclops.io.outputs import (
    FUNCTION_FORMATS,
    OWN_FORMATS,
    PICTURE_FORMATS,
    TABLE_FORMATS,
    check_output,
    pictures_in,
)
from iclops.systems.diversity import certify
from iclops.systems.diversity_warning import warning


def solve(arguments: Namespace) -> None:
    files = [arguments.inputs, arguments.outputs, arguments.query, arguments.candidates]
    places = arguments.sensors, arguments.next_sensor
    read = files + [each for each in places if isinstance(each, Path)]
    if arguments.errors:
        check_output(arguments.errors, "--errors", [*read, arguments.experiment], TABLE_FORMATS)
        if arguments.errors.resolve() == arguments.out.resolve():
            raise IclopsError(f"--errors and --out are the same file, {arguments.out}")
    _hand_over(arguments, read, FUNCTION_FORMATS)


def rollout(arguments: Namespace) -> None:
    formats = (*FORECAST_FORMATS, ".vtu") if arguments.experiment else FORECAST_FORMATS
    arguments.experiment = arguments.experiment or shipped_file("forecast")
    arguments.take = _slice(arguments.take or ":")
    _hand_over(arguments, [arguments.frames, arguments.start, *arguments.also], formats)


def transport(arguments: Namespace) -> None:
    files = [arguments.target, arguments.source, arguments.query]
    formats = PICTURE_FORMATS if pictures_in(files) else _sample_formats(arguments)
    arguments.experiment = arguments.experiment or shipped_file("transport")
    _hand_over(arguments, files, formats)


def align(arguments: Namespace) -> None:
    files = [arguments.target, arguments.source, arguments.query]
    if pictures := pictures_in(files):
        raise IclopsError(f"{pictures[0]} is a picture; `iclops transport` transfers colours")
    if arguments.target and arguments.reference is not None:
        raise IclopsError("--reference goes with --batch, and not with --target")
    if arguments.query and not arguments.target:
        raise IclopsError("--query goes with --target, and not with --batch")
    arguments.experiment = arguments.experiment or shipped_file("transport")
    _hand_over(arguments, files, _sample_formats(arguments))


def _sample_formats(arguments: Namespace) -> list[str]:
    moved = arguments.query or arguments.source
    ending = moved and moved.suffix.lower()
    return [*TABLE_FORMATS, ending] if ending in OWN_FORMATS else [*TABLE_FORMATS]


def diversity(arguments: Namespace) -> None:
    matrices = read_matrices(*arguments.matrices)
    found = certify(matrices, most=len(matrices))
    print(f"{len(matrices)} matrices of size {matrices.shape[1]}")
    print(f"centraliser dimension: {found.centraliser_dimension}")
    bound = "at most " if found.gap_is_bound and found.diverse else ""
    print(f"gap: {bound}{found.gap:.3g}")
    print(warning(found.centraliser_dimension, found.gap) or "The tasks are diverse.")


def _hand_over(arguments: Namespace, inputs: list[Path | None], formats: Collection[str]) -> None:
    """`--out` must have one of the `formats`, and no output may overwrite one of the `inputs`."""
    check_output(arguments.out, "--out", [*inputs, arguments.experiment], formats)
    if picture := getattr(arguments, "picture", None):
        check_output(picture, "--picture", inputs, (".png", ".pdf", ".svg"))
    for text in arguments.select:
        if "=" not in text:
            raise IclopsError(f"--select takes KEY=VALUE, not '{text}'")
    choice = dict(text.split("=", 1) for text in arguments.select)
    model = open_model(arguments.experiment, choice, arguments.trust_code)
    check_output(arguments.out, "--out", list(model.tables), formats)
    if not hasattr(model, arguments.command):
        other = next(name for name in ("solve", "rollout", "transport") if hasattr(model, name))
        raise IclopsError(f"{arguments.experiment} is a model for `iclops {other}`")
    getattr(import_module(model.commands), arguments.command)(arguments, model)


def _slice(text: str) -> slice:
    try:
        parts = [int(part) if part else None for part in text.split(":")]
    except ValueError:
        parts = []
    if len(parts) not in (2, 3) or (len(parts) == 3 and parts[2] is not None and parts[2] < 1):
        raise IclopsError(f"--take is START:STOP or START:STOP:STEP as in Python, not '{text}'")
    return slice(*parts)
