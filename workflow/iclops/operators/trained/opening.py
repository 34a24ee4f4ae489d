"""How `iclops.load` opens a model of this kind."""

from pathlib import Path
from typing import Any

from iclops.core.stored import StoredModel
from iclops.core.weights import Arrays


def open_model(path: Path, description: dict[str, Any], arrays: Arrays) -> StoredModel:
    """Only a forecaster needs the solvers, which take a second to import."""
    if "forecaster" in description:
        from iclops.operators.trained.forecaster import TrainedForecaster

        return TrainedForecaster(path, description, arrays)
    from iclops.operators.trained.operator import TrainedOperator

    return TrainedOperator(path, description, arrays)
