"""The models of an experiment, and the evaluations that they share."""

from dataclasses import dataclass

from iclops.pipeline.config.experiment import Experiment, Point
from iclops.pipeline.config.schema import Study
from iclops.pipeline.kind import Kind
from iclops.pipeline.plan.step import Step


@dataclass(frozen=True)
class Fitted:
    point: Point
    seed: int
    training: Step
    evaluation: Step
    place: int
    """This model's number among those that its evaluation scores."""

    @property
    def label(self) -> str:
        return ", ".join(f"{column} = {value}" for column, value in self.point.swept.items())


def fit_all(study: Study, experiment: Experiment, kind: Kind) -> list[Fitted]:
    """Plan a job for each model, and one evaluation for each seed's models of the same problem."""
    problems: dict[str, list[Point]] = {}
    for point in experiment.points:
        problems.setdefault(point.problems["none"].model_dump_json(), []).append(point)
    fitted = []
    for seed in experiment.seeds:
        for points in problems.values():
            trainings = [kind.train(study, point, seed) for point in points]
            evaluation = kind.evaluate(study, experiment, points[0], trainings, seed)
            for place, (point, training) in enumerate(zip(points, trainings, strict=True)):
                fitted.append(Fitted(point, seed, training, evaluation, place))
    return fitted
