"""The models of an experiment, and the evaluations that they share."""

from collections.abc import Callable
from dataclasses import dataclass

from iclops.pipeline.config.experiment import Experiment, Point
from iclops.pipeline.step import Step


@dataclass(frozen=True)
class Fitted:
    point: Point
    seed: int
    training: Step
    evaluation: Step
    place: int
    """Among the models of its evaluation."""

    @property
    def label(self) -> str:
        return ", ".join(f"{column} = {value}" for column, value in self.point.swept.items())


def numbered(prefix: str, steps: list[Step]) -> dict[str, Step]:
    return {f"{prefix} {index}": step for index, step in enumerate(steps)}


def fit_all(
    experiment: Experiment,
    train: Callable[[Point, int], Step],
    evaluate: Callable[[Experiment, Point, list[Step], int], Step],
) -> list[Fitted]:
    """A job for each model, and one evaluation for each seed's models of the same problem."""
    problems: dict[str, list[Point]] = {}
    for point in experiment.points:
        problems.setdefault(point.problems["none"].model_dump_json(), []).append(point)
    fitted = []
    for seed in experiment.seeds:
        for points in problems.values():
            trainings = [train(point, seed) for point in points]
            evaluation = evaluate(experiment, points[0], trainings, seed)
            for place, (point, training) in enumerate(zip(points, trainings, strict=True)):
                fitted.append(Fitted(point, seed, training, evaluation, place))
    return fitted
