"""The labels and definitions of all kinds' methods and metrics, from their own modules."""

from inspect import getdoc

from iclops.core.catalogue import KINDS, baselines, metrics
from iclops.core.metric import SHARE

_MODELS = {
    "transformer": ("Trained model", "The model after training."),
    "untrained": (
        "Untrained model",
        "The same model with the weights that its training started from. If its layers are the "
        "steps of a solver, this is that solver alone.",
    ),
}

METHODS = {name: label for name, (label, _) in _MODELS.items()}
METHODS |= {name: each.label for kind in KINDS for name, each in baselines(kind).items()}
SOLVERS = [n for kind in KINDS for n, each in baselines(kind).items() if each.is_within_model]
METRICS = {name: each for kind in KINDS for name, (each, _) in metrics(kind).items()}
SCALES = {name: each.scale for name, each in METRICS.items() if each.scale != 1}
SHARES = [name for name, each in METRICS.items() if each.range == SHARE]


def terms(kind: str) -> dict[str, str]:
    """The definition of each method and metric."""
    found = {name: text for name, (_, text) in _MODELS.items()}
    found |= {name: " ".join((getdoc(b) or "").split()) for name, b in baselines(kind).items()}
    return found | {name: each.definition for name, (each, _) in metrics(kind).items()}
