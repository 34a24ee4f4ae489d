"""Every step of a study, and what is published from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from iclops.pipeline import fingerprint, store
from iclops.pipeline.config.experiment import Experiment
from iclops.pipeline.config.problems import ConfigProblem
from iclops.pipeline.config.study import LoadedStudy, Origin
from iclops.pipeline.kinds.registry import KINDS
from iclops.pipeline.plan.fitted import Fitted, fit_all
from iclops.pipeline.plan.step import ModuleName, Step, numbered, with_ancestors


@dataclass(frozen=True)
class ExperimentPlan:
    experiment: Experiment
    origin: Origin
    models: list[Fitted]
    summary: Step
    figures: Step

    @cached_property
    def steps(self) -> dict[str, Step]:
        return with_ancestors([self.figures])

    @property
    def published(self) -> list[Step]:
        return [self.summary, self.figures, *(model.training for model in self.models)]

    def publication(self) -> dict[str, Any]:
        outline, experiment = self.experiment.outline, self.experiment
        models = [
            {"seed": model.seed, "swept": model.point.swept, "address": model.training.address}
            | {"settings": model.point.settings.model_dump(mode="json")}
            for model in self.models
        ]
        return {
            **outline.model_dump(include={"name", "kind", "item", "note"}),
            "paper": KINDS[outline.kind].paper,
            "test": experiment.test.model_dump(mode="json"),
            "models": models,
            "summary": self.summary.address,
            "figures": self.figures.address,
            "extra_files": KINDS[outline.kind].extra_files(experiment),
        }


@dataclass(frozen=True)
class Plan:
    study: LoadedStudy
    experiments: list[ExperimentPlan]
    overlays: list[Step]

    @cached_property
    def targets(self) -> list[Step]:
        return [*(step for each in self.experiments for step in each.published), *self.overlays]

    @cached_property
    def steps(self) -> dict[str, Step]:
        return with_ancestors(self.targets)

    def damaged(self) -> dict[str, str]:
        found = {address: store.damage(address) for address, s in self.steps.items() if s.cached}
        return {address: problem for address, problem in found.items() if problem}

    def pending(self) -> set[str]:
        """What a run would compute: what is missing and needed, and all that follows from that."""
        damaged = self.damaged()
        missing = {a for a, step in self.steps.items() if not step.cached or a in damaged}
        pending = {step.address for step in self.targets} & missing
        while True:
            before = len(pending)
            for address, step in self.steps.items():
                sources = {source.address for source in step.inputs.values()}
                if address in pending or sources & pending:
                    pending |= {address} | (sources & missing)
            if len(pending) == before:
                return pending

    def preflight(self, downloads: bool = False) -> None:
        """The checks of the steps that would run: those that need the network, or the others."""
        pending = self.pending()
        for each in self.experiments:
            # The seeds of an experiment share their checks.
            checks = {
                repr(step.preflight): step.preflight
                for address, step in each.steps.items()
                if step.preflight and address in pending and (step.rule == "download") == downloads
            }
            with each.origin.blamed():
                for check in checks.values():
                    check()

    def publication(self) -> dict[str, Any]:
        return {
            "study": self.study.name,
            "experiments": [each.publication() for each in self.experiments],
            "overlays": [step.address for step in self.overlays],
            "steps": list(self.steps),
        }


def plan(study: LoadedStudy) -> Plan:
    fingerprint.forget()
    experiments = [_experiment(study, *pair) for pair in study.experiments]
    summaries = {each.experiment.name: each.summary for each in experiments}
    overlays = [
        Step(
            "draw",
            "iclops.pipeline.steps.draw_overlay",
            {"overlay": overlay},
            numbered("summary", [summaries[name] for name in overlay.experiments]),
        )
        for overlay in study.settings.overlays
    ]
    return Plan(study, experiments, overlays)


def _experiment(study: LoadedStudy, experiment: Experiment, origin: Origin) -> ExperimentPlan:
    kind, sweeps = experiment.outline.kind, experiment.sweeps
    with origin.blamed():
        models = fit_all(study.settings, experiment, KINDS[kind])
        evaluations = list(dict.fromkeys(model.evaluation for model in models))
        _check_memory(evaluations, study.settings.max_memory_gb)
    trainings = numbered("model", [model.training for model in models])
    gathered = {
        "findings": ModuleName(f"iclops.pipeline.kinds.{kind}.findings"),
        "models": [(evaluations.index(m.evaluation), m.place, m.point.swept) for m in models],
        "sweeps": sweeps,
        "lengths": experiment.test.prompt_length,
        "claims": experiment.outline.claims,
    }
    summary = Step(
        "summarise",
        "iclops.pipeline.steps.summarise",
        gathered,
        trainings | numbered("scores", evaluations),
    )
    drawn = {
        "figures": ModuleName(f"iclops.pipeline.kinds.{kind}.figures"),
        "names": KINDS[kind].figure_names(experiment),
        "sweeps": sweeps,
        "shifts": list(experiment.shift_groups.items()),
        "labels": [model.label for model in models],
    }
    inputs = trainings | {"summary": summary, "example": evaluations[0]}
    return ExperimentPlan(
        experiment,
        origin,
        models,
        summary,
        Step("draw", "iclops.pipeline.steps.draw", drawn, inputs),
    )


def _check_memory(evaluations: list[Step], limit_gb: float) -> None:
    for step in with_ancestors(evaluations).values():
        if step.needs.mem_mb > 1000 * limit_gb:
            section = "test" if step.rule == "evaluate" or step.settings.get("test") else "train"
            message = (
                f"the step '{step.rule}' would need about {step.needs.mem_mb / 1000:,.1f} GB, over "
                f"the limit of {limit_gb:g} GB; use smaller sizes, or raise max_memory_gb"
            )
            raise ConfigProblem(((section,), message))
