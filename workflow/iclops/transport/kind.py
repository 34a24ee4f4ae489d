"""`kind: transport`, in which a model moves a source onto the target that a prompt samples."""

from typing import Any

from iclops.pipeline.config.experiment import Point
from iclops.pipeline.kind import Kind
from iclops.transport import plan, schema, two_sided_plan
from iclops.transport.models.two_sided import TwoSided
from iclops.transport.report import account as words


def _planner(point: Point) -> Any:
    """An experiment's models are either all two-sided, or none is."""
    return two_sided_plan if isinstance(point.settings.model, TwoSided) else plan


TRANSPORT = Kind(
    point=schema.TransportPoint,
    problem=schema.TransportProblem,
    test=schema.TransportTest,
    suited_test=schema.suited_test,
    shifted_problem=schema.shifted_problem,
    filled=schema.filled,
    train=lambda study, point, seed: _planner(point).train(study, point, seed),
    evaluate=lambda study, experiment, point, trainings, seed: _planner(point).evaluate(
        study, experiment, point, trainings, seed
    ),
    figure_names=lambda experiment: _planner(experiment.points[0]).figure_names(experiment),
    describe=words.describe,
    templates=words.TEMPLATES,
    baselines=words.BASELINES,
    metrics=words.METRICS,
)
