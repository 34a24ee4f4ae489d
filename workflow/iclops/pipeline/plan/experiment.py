"""The steps of one experiment. Its kind plans the models, and the rest is the same for all."""

from dataclasses import dataclass
from functools import cached_property

from iclops.config.experiment import Experiment, Point
from iclops.config.kind import Kind, kind_named
from iclops.config.schema import Study
from iclops.config.study import Origin
from iclops.core import catalogue
from iclops.core.own_code import own_attribute
from iclops.core.settings import refuse
from iclops.pipeline.plan.scoring import Fitted, fit_all
from iclops.pipeline.step import Step, numbered, settings_digest, with_ancestors
from iclops.report.settings import Look, ScoredModel


@dataclass(frozen=True)
class ExperimentPlan:
    experiment: Experiment
    origin: Origin
    models: list[Fitted]
    summary: Step
    figures: Step

    @property
    def name(self) -> str:
        return self.experiment.name

    @property
    def kind(self) -> Kind:
        return kind_named(self.experiment.outline.kind)

    @cached_property
    def steps(self) -> dict[str, Step]:
        """Its steps by key, each after its inputs."""
        return with_ancestors([self.figures])

    @property
    def published(self) -> list[Step]:
        return [self.summary, self.figures, *(model.training for model in self.models)]

    @cached_property
    def labels(self) -> dict[str, str]:
        """For each step's key: the experiment, a training's swept values, and the seed."""
        labels = {}
        for key in self.steps:
            seed, swept = self._seeds[key], self._trained.get(key)
            values = [str(value)[:16] for value in swept.point.swept.values()] if swept else []
            labels[key] = "-".join([self.name, *values, *([] if seed is None else [f"seed{seed}"])])
        return labels

    def purpose(self, step: Step) -> str:
        """What a step is for, in words."""
        parts = [f"experiment {self.name}"]
        if model := self._trained.get(step.key):
            parts += [f"{column} = {value}" for column, value in model.point.swept.items()]
        if (seed := self._seeds[step.key]) is not None:
            parts.append(f"seed {seed}")
        return ", ".join(parts)

    @cached_property
    def _trained(self) -> dict[str, Fitted]:
        return {model.training.key: model for model in self.models}

    @cached_property
    def _seeds(self) -> dict[str, int | None]:
        """The seed that each step belongs to. It is None for a step that all seeds share."""
        seeds: dict[str, int | None] = {}
        for key, step in self.steps.items():
            inherited = [seeds[source.key] for source in step.inputs.values()]
            seeds[key] = step.settings.get("seed", next(iter(inherited), None))
        return seeds | {self.summary.key: None, self.figures.key: None}


def plan_experiment(study: Study, experiment: Experiment, origin: Origin) -> ExperimentPlan:
    kind = kind_named(name := experiment.outline.kind)
    with origin.blamed():
        models = fit_all(study, experiment, kind)
        evaluations = list(dict.fromkeys(model.evaluation for model in models))
        _check_memory(evaluations, study.max_memory_gb)
    trainings = numbered("model", [model.training for model in models])
    look = _labelled(kind, experiment, study.figures.under(experiment.outline.figures))
    test_sets = {id(point): _test_sets(experiment, point) for point in experiment.points}
    # The labels of the baselines and of the other metrics enter by way of the evaluations.
    glossary = {code for each, code in catalogue.metrics(name).values() if not each.function}
    summary = Step(
        "report",
        "summarise",
        settings={
            "kind": name,
            "models": [
                ScoredModel(
                    evaluations.index(m.evaluation),
                    m.place,
                    m.point.swept,
                    test_sets[id(m.point)],
                    m.point.settings.model.full_batch,
                    experiment.at(m.point).test.prompt_length,
                )
                for m in models
            ],
            "sweeps": experiment.sweeps,
            "shift_sweeps": [
                (column, {s: v[column] for s, v in experiment.shift_values.items() if column in v})
                for column in experiment.shift_sweeps
            ],
            "asked": [own_attribute(name) for name in experiment.test.metrics],
            "claims": experiment.outline.claims,
            "look": Look(labels=look.labels, methods=look.methods),
        },
        inputs=trainings | numbered("scores", evaluations),
        also=(f"iclops.{name}.report.findings", *glossary),
    )
    figures = Step(
        "report",
        "draw",
        settings={
            "kind": name,
            "names": [*kind.figure_names(experiment), *["by-step"] * experiment.has_snapshots],
            "sweeps": experiment.sweeps,
            "shifts": [(name, dict(shift)) for name, shift in experiment.test.shifts.items()],
            "swept": [model.point.swept for model in models],
            "look": look,
        },
        inputs=trainings | {"summary": summary, "example": evaluations[0]},
        also=(f"iclops.{name}.report.figures",),
    )
    return ExperimentPlan(experiment, origin, models, summary, figures)


def _labelled(kind: Kind, experiment: Experiment, look: Look) -> Look:
    """An untrained model that is a solver is called so, or the training would get its credit."""
    models = (point.settings.model for point in experiment.points)
    solvers = {model.architecture: model._solver_label for model in models}
    text = "; ".join(f"for {n}, {s}" if len(solvers) > 1 else s for n, s in solvers.items() if s)
    labels = {"untrained": f"Untrained ({text})"} if text else {}
    labels |= kind.labels([point.settings for point in experiment.points])
    return look.model_copy(update={"labels": labels | experiment.test.labels | look.labels})


def _test_sets(experiment: Experiment, point: Point) -> dict[str, str]:
    """A digest for each shift. Under one seed, equal digests mean equal test tasks and prompts."""
    return {
        shift: settings_digest([problem, experiment.test.tasks])
        for shift, problem in point.problems.items()
    }


def _check_memory(evaluations: list[Step], limit_gb: float) -> None:
    for step in with_ancestors(evaluations).values():
        if (needed := step.resources.mem_mb / 1000) > limit_gb:
            is_test = step.rule == "evaluate" or step.settings.get("split", "train") != "train"
            places = {"load": ("tasks",), "pretrain": ("tasks", "autoencoder")}
            smaller = "samples or a smaller batch" if step.rule == "pretrain" else "sizes"
            message = (
                f"the step '{step.rule}' would need about {needed:,.1f} GB, over the limit of "
                f"{limit_gb:g} GB; use smaller {smaller}, or raise max_memory_gb"
            )
            refuse((places.get(step.rule, ("test" if is_test else "train",)), message))
