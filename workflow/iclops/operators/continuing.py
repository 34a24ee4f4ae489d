"""Check that the model which `train.init` names can go on with these tasks."""

from pathlib import Path
from typing import Any

from iclops.core.errors import IclopsError
from iclops.core.settings import refuse
from iclops.core.weights import load_weights
from iclops.operators.family import Operators
from iclops.operators.layout import Layout, in_words
from iclops.operators.model import OperatorModel
from iclops.operators.models.transformer import Transformer


def stored_start(file: str, architecture: object = "transformer") -> tuple[dict[str, Any], Layout]:
    """The settings of a model's network, and its layout. A forecaster holds a transformer."""
    try:
        about = load_weights(Path(file))[1]
    except IclopsError as error:
        refuse((("train", "init"), str(error)))
    if about.get("kind") != "operators" or about["model"]["architecture"] == "equation":
        refuse((("train", "init"), f"{file} holds no network of the kind operators"))
    settings = about["model"]
    if "forecaster" in about and architecture != "forecaster":
        settings = settings["network"]
    layout = Layout.stored(about["layout"])
    if settings["architecture"] == "transformer":  # the new tasks may have other defaults
        model = Transformer(**settings)
        suited = {"patch": model.patch_on(layout.grid), "affine_guess": model.guesses_on(layout)}
        settings = settings | suited
    elif settings["architecture"] == "forecaster":  # with the keys that its file is older than
        settings = OperatorModel.stored(settings).model_dump(mode="json")
    return settings | {"slides": bool(settings.get("slides"))}, layout


def check_continues(
    source: str, stored: dict[str, Any], layout: Layout, model: OperatorModel, tasks: Operators
) -> None:
    own = model.model_dump(mode="json")
    for key, value in stored.items():
        if own.get(key) != value and key not in ("fits", "ends"):
            refuse((("model", key), f"{source} has {value}, which train.init cannot change"))
    for part in tasks._parts.values():
        if fault := _fault(layout, model._layout_for([part.layout])):
            refuse((("train", "init"), f"{source} does not fit the tasks: {fault}"))


def _fault(built: Layout, given: Layout) -> str | None:
    """It may have more channels and conditions than the tasks, and another grid."""
    if (
        (len(built.grid), built.evolves) != (len(given.grid), given.evolves)
        or built.input_channels < given.input_channels
        or built.output_channels < given.output_channels
        or not set(given.conditions) <= set(built.conditions)
    ):
        return f"it takes {in_words(built)}, and they have {in_words(given)}"
    if given.names != built.names and set(given.names) == set(built.names):
        return f"their channels must be in its order: {', '.join(built.names)}"
    if given.masked and not built.masked:
        return "they have a mask, and it takes none"
    if built.periodic and not given.periodic:
        return "its grid is periodic, and theirs is not; if it is, set tasks.periodic"
    return None
